"""Setting up a host that loads JavaScript. It gets a shim: a file that calls the hook for it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from orchestrator.hosts import adapter_for
from orchestrator.hosts.protocol import TIMEOUTS
from orchestrator.hosts.setup import command_lines, edits
from orchestrator.hosts.setup.edits import Edit
from orchestrator.hosts.setup.installer import Finding, Installer, offered_commands

BRIDGE = Path(__file__).with_name("bridge.js")  # the code that all shims share
MARK = "// Written by `modegate init`, which will replace any change made here."
SETTINGS_LINE = re.compile(r"^const SETTINGS = (\{.*\});$", re.MULTILINE)


class ShimInstaller(Installer):
    source: ClassVar[Path]  # the host's own part of the shim
    file: ClassVar[str]  # where in a project the host finds the shim

    @property
    def _path(self) -> Path:
        return self.settings_folder() / self.file.partition("/")[2]

    def edits(self) -> list[Edit]:
        private = self.project.may_keep_private(self._path)
        events = adapter_for(self.name).EVENTS
        settings = {
            "hook": command_lines.launcher(self.name)
            if private
            else ["modegate", "hook", self.name],
            "status": [
                *(command_lines.launcher() if private else ["modegate"]),
                "status",
                "--prompt",
            ],
            "server": command_lines.server_command(private),
            "seconds": {event: TIMEOUTS[kind] for event, kind in events.items()},
            "commands": offered_commands(self.project),
        }
        text = self._text(settings)
        return [edits.whole_file(self._path, "hooks and the mode tool", text, MARK, private)]

    def _text(self, settings: dict[str, Any]) -> str:
        head = f"{MARK}\nconst SETTINGS = {json.dumps(settings)};\n"
        return "\n".join([head, edits.read(BRIDGE), edits.read(self.source)])

    def _settings(self) -> dict[str, Any]:
        """The settings in the installed shim. Empty if there is none of ours."""
        found = SETTINGS_LINE.search(edits.read(self._path))
        try:
            return dict(json.loads(found[1])) if found else {}
        except ValueError:
            return {}

    def installed_hook(self) -> list[str] | None:
        return self._settings().get("hook")

    def installed_server(self) -> list[str] | None:
        return self._settings().get("server")

    def findings(self) -> Iterator[Finding]:
        if not (settings := self._settings()):
            return
        if edits.read(self._path) != self._text(settings):
            detail = f"{self.file} was edited, or is from another version of Modegate"
            yield Finding("shim", "failed", detail, self.repair())
        yield from self.trust_findings()

    def trust_findings(self) -> Iterator[Finding]:
        """Whatever would keep the host from loading the file."""
        yield from ()
