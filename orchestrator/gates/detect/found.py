"""What detection hands to `modegate init`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Detected:
    """`gates` are entries for the config. `notes` say what could not be set up, and how to."""

    gates: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def run(self, gate: str, command: str) -> None:
        self.gates[gate] = {"run": command}

    def skip(self, gate: str, reason: str, command: str) -> None:
        """Leave out a gate whose tool the project lacks. Every record and seal shows the skip."""
        self.gates[gate] = {"skip": reason}
        self.notes.append(
            f"{gate} is skipped: {reason}. To turn it on, install that and replace the `skip` "
            f"with `run: {command}`"
        )
