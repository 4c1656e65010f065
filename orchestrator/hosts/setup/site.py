"""The project being set up, and how its files should name this installation of Modegate."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

LAUNCHER = Path(__file__).parents[1] / "launch.py"


@dataclass(frozen=True)
class Site:
    root: Path
    resident: bool = False

    def git(self, *arguments: str) -> str | None:
        """What git printed, or None if it failed, as it does outside a repository."""
        try:
            done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True)
        except FileNotFoundError:
            return None
        return None if done.returncode else os.fsdecode(done.stdout).strip()

    def worktrees(self) -> list[Path]:
        """The repository's checkouts, the main one first."""
        fields = (self.git("worktree", "list", "--porcelain", "-z") or "").split("\0")
        paths = [Path(f.removeprefix("worktree ")) for f in fields if f.startswith("worktree ")]
        return [path for path in paths if path.is_dir()] or [self.root]

    def tracks(self, path: Path) -> bool:
        return bool(self.git("ls-files", "--", str(path)))

    def may_keep_private(self, path: Path) -> bool:
        """Whether a file can hold this machine's paths: it is new, or git already leaves it out."""
        if self.git("rev-parse", "--git-dir") is None:
            return True
        ignored = self.git("check-ignore", "--", str(path)) is not None
        return ignored or not (path.exists() or self.tracks(path))


def launcher(*arguments: str) -> list[str]:
    return [sys.executable, "-IS", str(LAUNCHER), *arguments]


def quoted(command: list[str]) -> str:
    # On Windows, hosts use cmd or Git Bash. Both accept double quotes and forward slashes.
    if sys.platform == "win32":
        return subprocess.list2cmdline([word.replace("\\", "/") for word in command])
    return shlex.join(command)


def hook_command(host: str, private: bool) -> str:
    """The shell command. Its comment marks it as ours, and a host shows it if the command fails."""
    portable = f"modegate hook {host}"
    if not private:
        return portable
    return f"{quoted(launcher(host))} # {portable}. To repair it, a person runs modegate init"


def server_command(private: bool) -> list[str]:
    # -P keeps a package of the project's own from standing in for ours.
    direct = [sys.executable, "-P", "-m", "orchestrator.hosts.server"]
    return direct if private else ["modegate", "mcp"]


def is_on_path() -> bool:
    """Whether `modegate` on PATH is this installation."""
    found = shutil.which("modegate")
    ours = shutil.which("modegate", path=sysconfig.get_path("scripts"))
    return bool(found and ours and os.path.samefile(found, ours))
