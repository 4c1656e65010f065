"""Trying the installed hook and server as a host would, against a throwaway run."""

import asyncio
import json
import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mcp import Client, StdioServerParameters, stdio_client

from orchestrator.engine.person import Person
from orchestrator.engine.run.engine import Engine
from orchestrator.hosts import all_traits
from orchestrator.hosts.server import resident
from orchestrator.hosts.setup.installer import Finding, Installer
from orchestrator.log import debug

TIMEOUT = 60  # seconds
# A write to a protected path is refused however the user has changed the modes.
FORBIDDEN, RULE = ".modegate/config.yaml", "protected-path"


@dataclass(frozen=True)
class Trial:
    folder: Path
    home: Path

    @property
    def environment(self) -> dict[str, str]:
        kept = {k: v for k, v in os.environ.items() if not k.startswith("MODEGATE_")}
        folders = {t.project_variable: str(self.folder) for t in all_traits() if t.project_variable}
        return {**kept, **folders, "MODEGATE_HOME": str(self.home)}

    def payload(self, host: Installer) -> dict[str, Any]:
        return host.payload_for_write("modegate-doctor", self.folder, FORBIDDEN)


@contextmanager
def trial_run() -> Iterator[Trial]:
    """An open run in a folder and a store of its own, so the real record stays as it is."""
    with TemporaryDirectory(prefix="modegate-doctor-") as temporary:
        trial = Trial(Path(temporary, "project").resolve(), Path(temporary, "state"))
        (trial.folder / ".modegate").mkdir(parents=True)
        with Engine(trial.folder, str(trial.home)) as engine:
            engine.policies = ()  # a broken one is a finding of its own
            Person(engine, "doctor").set_mode("explore")
        yield trial


def probe_hook(host: Installer, trial: Trial) -> Finding:
    fix = host.repair()
    if not (command := host.installed_hook()):
        return Finding("hook", "failed", "no hook is installed, so nothing is enforced", fix)
    if gone := _missing_path(command):
        detail = (
            f"the hook names {gone}, which is not there, so nothing is enforced. That happens when "
            "Modegate is installed in a folder that was then renamed or moved"
        )
        return Finding("hook", "failed", detail, f"{fix} Then start a new session.")
    try:
        done = subprocess.run(
            command,
            shell=isinstance(command, str),
            input=json.dumps(trial.payload(host)),
            cwd=host.project.root,
            env=trial.environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Finding("hook", "failed", f"the hook does not run: {error}", fix)
    if done.returncode:
        detail = f"the hook exits with {done.returncode}: {_last_line(done.stderr)}"
        return Finding("hook", "failed", detail, fix)
    if not _is_denial(done.stdout):
        return Finding("hook", "failed", "the hook did not deny a forbidden write", fix)
    return Finding("hook", "ok", "denied a forbidden write")


def _missing_path(command: str | list[str]) -> str | None:
    """The Python or the launcher that a hook's command names, if either is gone."""
    try:
        words = shlex.split(command, comments=True) if isinstance(command, str) else command
    except ValueError:
        return None  # running it will show what is wrong
    return next((w for w in words[:3] if os.path.isabs(w) and not os.path.exists(w)), None)


def _is_denial(output: str) -> bool:
    try:
        return RULE in json.dumps(json.loads(output))  # A host ignores JSON among other text.
    except ValueError:
        return False


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def probe_server(host: Installer, trial: Trial) -> Finding:
    fix = host.repair()
    if not (command := host.installed_server()):
        return Finding("mode tool", "failed", "no MCP server with a command is set up", fix)
    log = trial.home / "server.log"
    try:
        problem = asyncio.run(asyncio.wait_for(_talk(host, command, trial, log), TIMEOUT))
    except Exception as error:  # The SDK raises many kinds, some of them in groups.
        debug("server probe failed", host=host.name, exc_info=error)
        said = _last_line(log.read_text(errors="replace")) or str(error) or "it did not answer"
        problem = f"`{' '.join(command)}` does not start: {said}"
    if problem:
        return Finding("mode tool", "failed", problem, fix)
    also = ", and denied a forbidden write (resident)" if host.is_resident() else ""
    return Finding("mode tool", "ok", f"the MCP server answers{also}")


async def _talk(host: Installer, command: list[str], trial: Trial, log: Path) -> str | None:
    server = StdioServerParameters(
        command=command[0], args=command[1:], env=trial.environment, cwd=host.project.root
    )
    with log.open("w") as errors:
        async with Client(stdio_client(server, errors)) as client:
            if "mode" not in [tool.name for tool in (await client.list_tools()).tools]:
                return "the MCP server offers no `mode` tool"
            if host.is_resident():
                event = {"host": host.name, **trial.payload(host)}
                if RULE not in (await client.call_tool(resident.TOOL, event)).model_dump_json():
                    return "the MCP server did not deny a forbidden write"
    return None
