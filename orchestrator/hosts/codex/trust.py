"""Whether Codex will run our hooks. Until a person trusts them it skips them, and says nothing."""

import json
import shutil
import subprocess
import threading
from pathlib import Path
from typing import Any

from orchestrator.hosts.setup import edits
from orchestrator.hosts.setup.hook_table import is_ours
from orchestrator.hosts.setup.installer import Finding
from orchestrator.hosts.setup.project import Project

APPROVE = "Start `codex` here, and approve Modegate's hooks under `/hooks`."
TIMEOUT = 30  # seconds


def check_trust(project: Project, hooks_file: Path, home: Path) -> Finding:
    config = edits.load(home / "config.toml")
    folders = (project.root, project.worktrees()[0])
    levels = [edits.get(config, "projects", str(folder), "trust_level") for folder in folders]
    if "trusted" not in levels and not project.user:
        fix = "Start `codex` here and trust the folder, then approve the hooks under `/hooks`."
        return Finding("trust", "failed", "this folder is untrusted, so no hook runs", fix)
    if not (program := shutil.which("codex")):
        approved = edits.get(config, "hooks", "state") or {}
        if not any(key.startswith(f"{hooks_file}:pre_tool_use:") for key in approved):
            return Finding("trust", "failed", "the hook is untrusted, so it never runs", APPROVE)
        detail = "the hook was approved once, but only Codex can say whether that still holds"
        return Finding("trust", "warning", detail, "Put `codex` on PATH and run this again.")
    ours = [hook for hook in list_hooks(project.root, program) if is_ours(hook)]
    if not ours:
        fix = "Start `codex` here and look under `/hooks`; check that `features.hooks` is not off."
        return Finding("trust", "failed", "Codex lists none of our hooks", fix)
    idle = [h for h in ours if h["trustStatus"] not in ("trusted", "managed") or not h["enabled"]]
    if idle:
        names = ", ".join(hook["eventName"] for hook in idle)
        return Finding("trust", "failed", f"untrusted or turned off: {names}", APPROVE)
    return Finding("trust", "ok", "Codex trusts the folder and each hook")


def list_hooks(root: Path, program: str = "codex") -> list[dict[str, Any]]:
    """The hooks that Codex finds for a folder, by its own account."""
    client = {"clientInfo": {"name": "modegate", "version": "1"}}
    requests = (
        {"id": 1, "method": "initialize", "params": client},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(root)]}},
    )
    pipe, command = subprocess.PIPE, [program, "app-server"]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server:
        assert server.stdin and server.stdout
        watchdog = threading.Timer(TIMEOUT, server.terminate)
        watchdog.start()
        try:
            # It leaves as soon as its input ends, so the input stays open until it has answered.
            server.stdin.write("".join(f"{json.dumps(r)}\n" for r in requests).encode())
            server.stdin.flush()
            answer = next((a for a in map(json.loads, server.stdout) if a.get("id") == 2), None)
        finally:
            watchdog.cancel()
            server.terminate()
    return [hook for entry in edits.get(answer, "result", "data") or () for hook in entry["hooks"]]
