"""Setting up opencode."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.hosts.setup.edits import Edit, whole_file
from orchestrator.hosts.setup.installer import Finding
from orchestrator.hosts.setup.shim import ShimInstaller

# With one of these on, opencode loads no plugin from a project.
SWITCHES = ("OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG")
# If this .gitignore is missing, opencode writes one as it starts, which fails a read-only step.
IGNORE_MARK = "# Written by `modegate init`: what opencode installs for plugins."
IGNORED = f"{IGNORE_MARK}\nnode_modules\npackage.json\npackage-lock.json\nbun.lock\n"


class Opencode(ShimInstaller):
    name = "opencode"
    program = "opencode"
    folder = ".opencode"
    source = Path(__file__).with_name("shim.js")
    file = ".opencode/plugins/modegate.js"
    next_steps = "Start `opencode` here, then type `/mode plan`."

    def user_folder(self) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")

    def edits(self) -> list[Edit]:
        if self.project.user:
            return super().edits()
        ignore = self.project.root / self.folder / ".gitignore"
        return [*super().edits(), whole_file(ignore, "opencode's own files", IGNORED, IGNORE_MARK)]

    def payload_for_write(self, session: str, folder: Path, file: str) -> dict[str, Any]:
        return {
            "hook_event_name": "tool.execute.before",
            "cwd": str(folder),
            "tool_name": "write",
            "input": {"tool": "write", "sessionID": session},
            "output": {"args": {"filePath": str(folder / file)}},
        }

    def trust_findings(self) -> Iterator[Finding]:
        for switch in SWITCHES:
            if os.environ.get(switch, "").lower() in ("1", "true"):
                detail = f"{switch} is set, so opencode does not load our plugin"
                yield Finding("trust", "failed", detail, f"Unset {switch}.")


INSTALLER = Opencode
