"""The commands by which a host's settings start this installation of Modegate.

A `private` command is for a file that git ignores, so it can name this machine's Python and start
quickly. Any other file may be shared, so its command is plain `modegate`, found on PATH.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

LAUNCHER = Path(__file__).parents[1] / "launch.py"
# What the hook and the server need from the environment, to find our state and the gates'
# programs. Some hosts pass on only the variables that their settings list.
NEEDED_VARIABLES = (
    *("MODEGATE_HOME", "MODEGATE_RUN", "MODEGATE_SESSION", "MODEGATE_STEP"),
    *("XDG_CONFIG_HOME", "XDG_STATE_HOME", "VIRTUAL_ENV", "PYTHONPATH"),
    "MODEGATE_POLICY",
)


def launcher(*arguments: str) -> list[str]:
    return [sys.executable, "-IS", str(LAUNCHER), *arguments]


def quoted(command: list[str]) -> str:
    # On Windows, hosts use cmd or Git Bash. Both accept double quotes and forward slashes.
    if sys.platform == "win32":
        return subprocess.list2cmdline([word.replace("\\", "/") for word in command])
    return shlex.join(command)


def hook_command(host: str, private: bool, on_failure: int | None = None) -> str:
    """The shell command. Its comment marks it as ours, and a host shows it if the command fails.

    `on_failure` is the status that it ends with after any failure, even of its own start.
    """
    portable = f"modegate hook {host}"
    status = f" || exit {on_failure}" if on_failure and sys.platform != "win32" else ""
    if not private:
        return portable + status
    return (
        f"{quoted(launcher(host))}{status} # {portable}. To repair it, a person runs modegate init"
    )


def server_command(private: bool) -> list[str]:
    # -P keeps a package of the project's own from standing in for ours.
    direct = [sys.executable, "-P", "-m", "orchestrator.hosts.server"]
    return direct if private else ["modegate", "mcp"]


def is_on_path() -> bool:
    """Whether `modegate` on PATH is this installation."""
    found = shutil.which("modegate")
    ours = shutil.which("modegate", path=sysconfig.get_path("scripts"))
    return bool(found and ours and os.path.samefile(found, ours))
