"""What `init`, `doctor` and `uninstall` need to know of a host."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from orchestrator.definitions.catalog import Catalog
from orchestrator.gates.registry import kinds
from orchestrator.hosts.hook.typed_commands import COMMANDS
from orchestrator.hosts.setup.edits import Edit
from orchestrator.hosts.setup.project import Project

State = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    check: str
    state: State
    detail: str
    fix: str = ""


class Installer(ABC):
    name: ClassVar[str]  # as in the registry
    program: ClassVar[str]  # its name on PATH
    folder: ClassVar[str]  # its settings' folder in a project
    next_steps: ClassVar[str]  # what the person still has to do after `init`
    can_be_resident: ClassVar[bool] = False
    sandbox_clash: ClassVar[str | None] = None  # why `sandbox: true` may not work on this host

    def __init__(self, project: Project) -> None:
        self.project = project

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
    def payload_for_write(self, session: str, folder: Path, file: str) -> dict[str, Any]:
        """What the hook is sent when an agent working in `folder` writes `file`."""

    def user_folder(self) -> Path:
        """Where the host keeps the settings that hold in every project."""
        return Path.home() / self.folder

    def settings_folder(self, in_project: str | None = None) -> Path:
        in_user = self.project.user
        return self.user_folder() if in_user else self.project.root / (in_project or self.folder)

    def is_resident(self) -> bool:
        """Whether the host sends its tool calls to the running server."""
        return False

    def inherited_from(self) -> Path | None:
        """Another checkout whose hook the host also runs in this one."""
        return None

    def repair(self) -> str:
        """The advice for a broken set-up. It repeats `--resident`, or `init` would end that."""
        flags = " --user" * self.project.user + " --resident" * self.is_resident()
        return f"Run `modegate init --host {self.name}{flags}`."

    def findings(self) -> Iterator[Finding]:
        """The checks that only this host needs, such as whether it trusts the hook."""
        yield from ()


def offered_commands(project: Project) -> dict[str, str]:
    """Each `/word` of ours, with its description.

    A host must be told of them, or its screen drops the word or completes it to another command.
    """
    if project.user:  # the modes, and so their shortcuts, differ from one project to the next
        return COMMANDS
    catalog = Catalog(project.root, kinds())
    modes = catalog.modes()
    offered = {
        word: name for word, name in catalog.shortcuts().items() if modes[name]["advertised"]
    }
    return {word: f"Switch to {name} mode" for word, name in offered.items()} | COMMANDS
