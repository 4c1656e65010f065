"""What `init`, `doctor` and `uninstall` need to know of a host."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from orchestrator.hosts.setup.edits import Edit
from orchestrator.hosts.setup.site import Site

State = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    check: str
    state: State
    detail: str
    fix: str = ""


class Installer(ABC):
    name: ClassVar[str]  # as in `ADAPTERS`
    program: ClassVar[str]  # its name on PATH
    folder: ClassVar[str]  # its settings' folder in a project
    next_steps: ClassVar[str]  # what the person still has to do after `init`
    can_be_resident: ClassVar[bool] = False
    sandbox_clash: ClassVar[str | None] = None  # why `sandbox: true` may not work on this host

    def __init__(self, site: Site) -> None:
        self.site = site

    @abstractmethod
    def edits(self) -> list[Edit]:
        """Everything that we add to the project for this host."""

    @abstractmethod
    def installed_hook(self) -> str | list[str] | None:
        """What the host will run before a tool call, as a shell line or as arguments."""

    @abstractmethod
    def installed_server(self) -> list[str] | None:
        """What the host will run as our MCP server."""

    @abstractmethod
    def write_payload(self, session: str, folder: Path, file: str) -> dict[str, Any]:
        """What the hook is sent when an agent working in `folder` writes `file`."""

    def is_resident(self) -> bool:
        """Whether the host sends its tool calls to the running server."""
        return False

    def inherited_from(self) -> Path | None:
        """Another checkout whose hook the host also runs in this one."""
        return None

    def repair(self) -> str:
        """The advice for a broken set-up. A plain `init` would also end resident mode."""
        return f"Run `modegate init --host {self.name}{' --resident' * self.is_resident()}`."

    def findings(self) -> Iterator[Finding]:
        """Checks of this host's own, such as whether it trusts the hook."""
        yield from ()
