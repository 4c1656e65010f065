"""Setting up a host that loads JavaScript: one file of ours, which passes events to the hook."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from orchestrator.definitions.catalog import Catalog
from orchestrator.gates.registry import kinds
from orchestrator.hosts.commands import COMMANDS
from orchestrator.hosts.protocol import TIMEOUTS, adapter_for
from orchestrator.hosts.setup import edits, site
from orchestrator.hosts.setup.edits import Edit
from orchestrator.hosts.setup.installer import Finding, Installer

SOURCES = Path(__file__).with_name("shims")
MARK = "// Written by `modegate init`, which will replace any change made here."
SETTINGS_LINE = re.compile(r"^const SETTINGS = (\{.*\});$", re.MULTILINE)


class ShimInstaller(Installer):
    file: ClassVar[str]  # where in a project the host finds it

    @property
    def _path(self) -> Path:
        return self.site.root / self.file

    def edits(self) -> list[Edit]:
        private = self.site.may_keep_private(self._path)
        events = adapter_for(self.name).EVENTS
        settings = {
            "hook": site.launcher(self.name) if private else ["modegate", "hook", self.name],
            "status": [*(site.launcher() if private else ["modegate"]), "status", "--prompt"],
            "server": site.server_command(private),
            "seconds": {event: TIMEOUTS[kind] for event, kind in events.items()},
            "commands": self._commands(),
        }
        text = self._text(settings)
        return [edits.whole_file(self._path, "hooks and the mode tool", text, MARK, private)]

    def _commands(self) -> dict[str, str]:
        """A host's screen completes an unknown `/word` to another, or will not send it."""
        catalog = Catalog(self.site.root, kinds())
        modes = catalog.modes()
        offered = {w: name for w, name in catalog.shortcuts().items() if modes[name]["advertised"]}
        return {word: f"Switch to {name} mode" for word, name in offered.items()} | COMMANDS

    def _text(self, settings: dict[str, Any]) -> str:
        head = f"{MARK}\nconst SETTINGS = {json.dumps(settings)};\n"
        code = (edits.read(SOURCES / f"{name}.js") for name in ("bridge", self.name))
        return "\n".join([head, *code])

    def _settings(self) -> dict[str, Any]:
        """Those of the installed file, if it is ours."""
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
