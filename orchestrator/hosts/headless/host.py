"""What the hosts have in common as the driver's agents."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from orchestrator.engine.driver.agents import Report, last_lines
from orchestrator.errors import Refused
from orchestrator.hosts import memos
from orchestrator.hosts.headless.permissions import Permissions
from orchestrator.hosts.setup.install import in_force, installers
from orchestrator.hosts.setup.project import Project
from orchestrator.journal.snapshot import ConfigSpec, ModeSpec

Message = dict[str, Any]
_CLOCK_SLACK = 0.05  # seconds by which a file's time can lag the clock


@dataclass(frozen=True)
class HeadlessHost(ABC):
    name: ClassVar[str]  # as in the registry
    hooked: ClassVar[bool] = True
    reports: ClassVar[tuple[str, ...]] = ()

    root: str
    home: str
    model: str | None

    @abstractmethod
    def arguments(self, permissions: Permissions) -> list[str]:
        """A command that reads a prompt from stdin and prints a JSON message on each line."""

    @abstractmethod
    def read(self, message: Message) -> Report | None:
        """The report, if this is the message that ends a session."""

    def command(self, modes: Sequence[ModeSpec], config: ConfigSpec) -> list[str]:
        model = [f"--model={self.model}"] if self.model else []
        return [*self.arguments(Permissions(modes, config)), *model]

    def at(self, root: Path) -> Self:
        """The hook was proved in the run's worktree. A host may not trust it in this one."""
        [host] = map(in_force, installers(Project(root), [self.name]))
        if not host.installed_hook():
            raise Refused(f"{self.name} would find no hook in {root}")
        if failed := next((f for f in host.findings() if f.state == "failed"), None):
            where = f"Trust {root.parent}, where each unit's worktree is made."
            raise Refused(f"{failed.detail}. {where if failed.check == 'trust' else failed.fix}")
        return replace(self, root=str(root))

    def stdin(self, prompt: str) -> str:
        return prompt

    def report(self, output: str, since: float) -> Report:
        report = next(self._reports(output), None) or Report(last_lines(output))
        # `prove_hooks` showed that the hook works. Only a session shows that the host calls it.
        fired = memos.find(self.home, memos.LAST_FIRED, (self.name, self.root))
        if fired and fired[0] >= since - _CLOCK_SLACK:
            return report
        fault = f"ran without Modegate's hook; run `modegate doctor --host {self.name}`"
        return replace(report, fault=fault)

    def _reports(self, output: str) -> Iterator[Report]:
        for line in reversed(output.split("\n")):
            try:
                report = self.read(json.loads(line))
            except (AttributeError, KeyError, TypeError, ValueError):
                continue  # The line is a warning, or the host has changed its format.
            if report:
                yield report
