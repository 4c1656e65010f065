"""Where a path really leads, and whether it is protected (G6), secret or temporary."""

from __future__ import annotations

import os
import sys

from orchestrator.policy import sensitive
from orchestrator.policy.patterns import has_wildcard, matches, reaches_below, readings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.journal.snapshot import ConfigSpec

__all__ = ["RunPaths", "inside", "matches"]


def inside(folder: str, path: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _slashed(path: str) -> str:
    return path.replace(os.sep, "/")


class RunPaths:
    """Classifies paths for one run: in the worktree, protected, private, secret or temporary.

    `twin` is the caller's worktree, if that is another worktree of the run's repository. Its files
    are treated as the run's own.
    """

    def __init__(
        self, root: str | os.PathLike[str], home: str, config: ConfigSpec, twin: str | None = None
    ) -> None:
        self.root = os.path.realpath(root)
        self.home = os.path.realpath(home)
        self.config = config
        self._roots = [twin, self.root] if twin else [self.root]
        self._user = os.path.realpath(os.path.expanduser("~"))
        self._protected: list[str] | None = None
        other_case = self.root.swapcase()
        self._ignores_case = (
            other_case != self.root
            and os.path.exists(other_case)
            and os.path.samefile(other_case, self.root)
        )

    def fold(self, text: str) -> str:
        """The text, case-folded if the file system ignores case."""
        return text.casefold() if self._ignores_case else text

    def relative(self, path: str) -> str | None:
        """A resolved path relative to the worktree, or None if it lies outside."""
        for root in self._roots:
            if inside(self.fold(root), self.fold(path)):
                return _slashed(path[len(root) :].lstrip(os.sep)) or "."
        return None

    def show(self, path: str) -> str:
        return self.relative(path) or path

    def covers(self, pattern: str, path: str, *, or_below: bool = False) -> bool:
        """Whether a pattern from the definitions or a plan covers a resolved path."""
        test = reaches_below if or_below else matches
        if pattern.startswith(("/", "~", "../")):
            anchored = _slashed(self._anchor(pattern)) + ("/" if pattern.endswith("/") else "")
            return test(self.fold(anchored), self.fold(_slashed(path)))
        relative = self.relative(path)
        if relative is None:
            return or_below and inside(path, self.root)
        return test(self.fold(pattern), self.fold(relative))

    def temporary(self, path: str) -> bool:
        """Whether a path is in a temporary folder, but not in a worktree or home folder there."""
        if self.relative(path) is not None or inside(path, self.root):
            return False
        named = (os.environ.get("TMPDIR"), os.environ.get("TEMP"), "/tmp", "/var/tmp")
        folders = [os.path.realpath(folder) for folder in named if folder]
        if inside(self._user, path):
            folders = [folder for folder in folders if inside(self._user, folder)]
        return any(inside(folder, path) for folder in folders)

    def private(self, path: str) -> bool:
        """Whether a path is among Modegate's state and keys, which an agent may not even read."""
        resolved = self.fold(os.path.realpath(path))
        return inside(self.fold(self.home), resolved) and not resolved.endswith(".pub")

    def protected(self, path: str, recursive: bool = False) -> bool:
        """Whether writing the path (with `recursive`, anything below it) could change the rules."""
        # Check the path both as written and resolved: a write may replace a link, or follow it.
        spellings = {os.path.abspath(path), os.path.realpath(path)}
        return any(self._protects(spelling, recursive) for spelling in spellings)

    def protected_paths(self) -> list[str]:
        """The protected paths that need no wildcard, resolved. Some may not exist."""
        if self._protected is None:
            bases = (self.root, self._user)
            paths = [self.home, *sensitive.PROTECTED_SYSTEM, *_installation(), *self._git_hooks()]
            paths += [os.path.join(base, name) for base in bases for name in sensitive.PROTECTED]
            listed = readings(self.config["protect"])
            paths += [self._anchor(p) for p in listed if not has_wildcard(p)]
            for variable, names in sensitive.MOVED_SETTINGS.items():
                if folder := os.environ.get(variable):
                    paths += [os.path.join(folder, name) for name in names]
            self._protected = list(dict.fromkeys(map(_through_links, paths)))
        return self._protected

    def secret(self, path: str) -> bool:
        spellings = {os.path.abspath(path), os.path.realpath(path)}
        return any(
            self._secret_by_name(spelling) or self._listed(self.config["secrets"], spelling)
            for spelling in spellings
        )

    def _protects(self, path: str, recursive: bool) -> bool:
        local = self.fold(f"/{_slashed(self.show(path))}/")
        if local.endswith("/.git/index.lock/"):
            return False  # removing a stale lock is everyday work
        for name in map(self.fold, sensitive.PROTECTED):
            if f"/{name}/" in local or local.endswith(f"/{name.partition('/')[0]}/"):
                return True
        in_worktree, folded = self.relative(path) is not None, self.fold(path)
        for guarded in map(self.fold, self.protected_paths()):
            # A worktree may itself lie in a protected folder; its files are still the agent's.
            holds_worktree = in_worktree and inside(guarded, self.fold(self.root))
            if inside(guarded, folded) and not holds_worktree:
                return True
            if recursive and inside(folded, guarded):
                return True
        patterns = self.config["protect"]
        if self._listed(patterns, path):
            return True
        below = os.walk(path) if recursive and patterns and in_worktree else ()
        return any(
            self._listed(patterns, os.path.join(folder, name))
            for folder, _, names in below
            for name in names
        )

    def _listed(self, patterns: list[str], path: str) -> bool:
        """As in .gitignore, a config pattern with no slash applies in every folder."""
        return any(self.covers(p if "/" in p else f"**/{p}", path) for p in readings(patterns))

    def _secret_by_name(self, path: str) -> bool:
        name = os.path.basename(path).lower()
        words = name.replace("-", ".").replace("_", ".").split(".")
        if name in sensitive.CERTIFICATES or not sensitive.HARMLESS_WORDS.isdisjoint(words):
            return False
        if name in sensitive.SECRET_NAMES or name.endswith(sensitive.SECRET_ENDINGS):
            return not os.path.isdir(path)  # a virtual environment is often called .env
        local = self.fold(f"/{_slashed(self.show(path))}/")
        return (
            name.startswith((".env.", ".env-", ".env_"))
            or (name == "environ" and path.startswith("/proc/"))
            or path == os.path.join(self._user, ".npmrc")
            or any(f"/{store}/" in local for store in sensitive.SECRET_STORES)
        )

    def _anchor(self, pattern: str) -> str:
        return os.path.normpath(os.path.join(self.root, os.path.expanduser(pattern)))

    def _git_hooks(self) -> list[str]:
        """The folder that core.hooksPath names. Tools such as husky set it."""
        try:
            with open(os.path.join(self.root, ".git", "config"), errors="replace") as config:
                settings = [line.partition("=") for line in config]
        except OSError:
            return []
        folders = [value for key, _, value in settings if key.strip().lower() == "hookspath"]
        return [self._anchor(folder.strip().strip('"').removesuffix("/_")) for folder in folders]


def _through_links(path: str) -> str:
    """Like `realpath`, but skips the work for the many paths whose folder does not exist."""
    return os.path.realpath(path) if os.path.lexists(os.path.dirname(path)) else path


def _installation() -> list[str]:
    """The paths of Modegate's installation: the code that the hook runs."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    beside, programs = os.path.dirname(package), os.path.dirname(sys.executable)
    paths = [package, sys.executable, os.path.join(programs, "modegate")]
    if os.path.isdir(os.path.join(package, "builtin")):
        paths.append(beside)
    else:  # a checkout, where the built-in definitions lie beside the package
        paths += [os.path.join(beside, "modes"), os.path.join(beside, "workflows")]
    if os.path.exists(os.path.join(os.path.dirname(programs), "pyvenv.cfg")):
        paths.append(os.path.dirname(programs))
    return paths
