"""Tells the gates that `init` guessed from a person's, and puts new guesses in their place."""

from pathlib import Path

from orchestrator.gates.adoption.project import Detected
from orchestrator.gates.detect.found import Entry
from orchestrator.gates.detect.released import was_guessed
from orchestrator.hosts.setup import config_text
from orchestrator.journal.chain import digest

# The keys that `init` writes. Any other, such as `timeout` or `min`, is a person's and is kept.
_GUESSED = ("cwd", "paths", "run", "env", "files", "report", "coverage", "exit_code_only",
            "exclude", "skip", "uses")  # fmt: skip


class Guesses:
    """The gates of one config."""

    def __init__(self, root: Path, text: str) -> None:
        self.gates = config_text.gates_in(text)
        record = config_text.record_in(text)
        self.is_ours = record is not None or config_text.HEADER in text
        if record is None:
            guessed = (n for n, entry in self.gates.items() if was_guessed(root, _guessed(entry)))
            record = {name: _digest(self.gates[name]) for name in guessed}
        self._record = record
        self.unedited = {n for n, entry in self.gates.items() if record.get(n) == _digest(entry)}

    def may_write(self, name: str) -> bool:
        """Not if a person wrote, edited or deleted this gate, or one that it would displace."""
        if name in self._record and not any(_clash(name, other) for other in self.gates):
            return False
        return all(other in self.unedited for other in self.gates if _clash(name, other))

    def merged(self, found: Detected) -> tuple[dict[str, Entry], dict[str, str]]:
        """The gates to write, and their record."""
        kept = self._kept(found)
        new = {
            name: entry
            for name, entry in found.gates.items()
            if self.may_write(name) and not any(_clash(name, other) for other in kept)
        }
        gates = {}
        for name in dict.fromkeys([*self.gates, *new]):
            replaced = [self.gates[old] for old in self.gates if _clash(name, old)]
            theirs = {k: v for old in replaced for k, v in old.items() if k not in _GUESSED}
            if name in kept:
                gates[name] = self.gates[name]
            elif name in new or (theirs and name in ("coverage", "sast")):
                gates[name] = {**new.get(name, {}), **theirs}
        gone = self.unedited - kept
        record = {name: value for name, value in self._record.items() if name not in gone}
        record |= {name: _digest(gates[name]) for name in gates if name not in kept}
        return gates, dict(sorted(record.items()))

    def _kept(self, found: Detected) -> set[str]:
        """A person's gates, and those that this machine gives no better guess for.

        A fresh clone that lacks a tool must not take a check away from everybody.
        """
        stuck = {name for name, outcome in found.outcomes.items() if outcome.state == "cannot run"}
        active = {name for name, entry in found.gates.items() if "skip" not in entry}
        left_out = found.outcomes.keys() - active
        kept = self.gates.keys() - (self.unedited - stuck - left_out)
        if any(map(_is_suite, stuck)):
            kept |= self.gates.keys() - (found.outcomes.keys() - stuck)
        # Whether coverage is skipped goes with the test commands.
        return kept | {"coverage"} if any(map(_is_suite, kept)) else kept


def _is_suite(name: str) -> bool:
    return _clash(name, "tests")


def _clash(one: str, other: str) -> bool:
    """A kind is either one gate or a list of them."""
    return one in (other, other.partition(".")[0]) or other == one.partition(".")[0]


def _guessed(entry: Entry) -> Entry:
    return {key: value for key, value in entry.items() if key in _GUESSED}


def _digest(entry: Entry) -> str:
    return digest(_guessed(entry))[-6:]
