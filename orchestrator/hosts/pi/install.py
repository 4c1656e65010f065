"""Setting up pi."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.hosts.setup import edits
from orchestrator.hosts.setup.installer import Finding
from orchestrator.hosts.setup.shim import ShimInstaller


class Pi(ShimInstaller):
    name = "pi"
    program = "pi"
    folder = ".pi"
    source = Path(__file__).with_name("shim.js")
    file = ".pi/extensions/modegate.js"
    next_steps = (
        "Start `pi` in this very folder, as it finds no extension from a subfolder, and trust the "
        "folder. Then type `/mode plan`."
    )

    def user_folder(self) -> Path:
        return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()

    def payload_for_write(self, session: str, folder: Path, file: str) -> dict[str, Any]:
        return {
            "hook_event_name": "tool_call",
            "session_id": session,
            "cwd": str(folder),
            "tool_name": "write",
            "event": {"toolName": "write", "input": {"path": file}},
        }

    def trust_findings(self) -> Iterator[Finding]:
        if self.project.user:
            return
        if _is_trusted(self.project.root.resolve(), self.user_folder()):
            yield Finding("trust", "ok", "pi trusts this folder")
        else:
            detail = "pi does not trust this folder, so it loads our extension only with --approve"
            yield Finding("trust", "failed", detail, "Start `pi` here, and trust the folder.")


def _is_trusted(root: Path, user: Path) -> bool:
    """The nearest folder with a saved answer decides."""
    saved = edits.load(user / "trust.json")
    answers = (saved.get(str(folder)) for folder in (root, *root.parents))
    default = edits.load(user / "settings.json").get("defaultProjectTrust") == "always"
    return next((answer for answer in answers if isinstance(answer, bool)), default)


INSTALLER = Pi
