"""Where a path really leads, and whether it is protected (G6), secret or temporary."""

from __future__ import annotations

import os
import sys

from orchestrator.journal.home import machine_home
from orchestrator.policy import sensitive
from orchestrator.policy.patterns import anywhere, has_wildcard, matches, reaches_below, readings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from orchestrator.journal.snapshot import ConfigSpec
    from orchestrator.policy.effects import Effect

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
        self.home = machine_home(os.path.realpath(home))
        self.config = config
        self._roots = [twin, self.root] if twin else [self.root]
        self._user = os.path.realpath(os.path.expanduser("~"))
        self._protected: list[str] | None = None
        # The files that were uncommitted when the run began, or None if that is not known.
        self.persons_edits: Callable[[], Sequence[str] | None] = lambda: None
        self._edited: Sequence[str] | None = None
        other_case = self.root.swapcase()
        self._ignores_case = (
            other_case != self.root
            and os.path.exists(other_case)
            and os.path.samefile(other_case, self.root)
        )

    def fold(self, text: str) -> str:
        """The text in one spelling, if the file system ignores case and how accents are coded."""
        if not self._ignores_case:
            return text
        if text.isascii():
            return text.lower()
        from unicodedata import normalize

        return normalize("NFC", text).casefold()

    def relative(self, path: str) -> str | None:
        """A resolved path relative to the worktree, or None if it lies outside."""
        for root in self._roots:
            if inside(self.fold(root), self.fold(path)):
                return "/".join(path.split(os.sep)[root.rstrip(os.sep).count(os.sep) + 1 :]) or "."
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

    def host_notes(self, effect: Effect) -> bool:
        """Whether a resolved path is a plan or a memory file that a host keeps for its agent."""
        path = effect.target or ""
        makes_folder = path.endswith(os.sep)
        if effect.recursive or not (makes_folder or path.endswith(".md")) or self.relative(path):
            return False
        for folder, (variable, patterns) in sensitive.HOST_NOTES.items():
            top = os.path.realpath(os.environ.get(variable) or os.path.join(self._user, folder))
            if inside(top, path) and any(matches(p, path[len(top) :]) for p in patterns):
                return not self.secret(path)
        return False

    def may_be_persons(self, path: str | None) -> bool:
        """Whether uncommitted work at or below a path may be the person's, and not the agent's."""
        if path is None:
            return True
        relative = self.relative(os.path.realpath(path))
        if relative is None:
            return not self.temporary(os.path.realpath(path))
        if self._edited is None:
            self._edited = self.persons_edits()
        return self._edited is None or any(
            relative == "." or inside(relative, name) or inside(name.rstrip("/"), relative)
            for name in self._edited
        )

    def private(self, path: str) -> bool:
        """Whether a path is among Modegate's state and keys, which an agent may not even read."""
        resolved = self.fold(os.path.realpath(path))
        return inside(self.fold(self.home), resolved) and not resolved.endswith(".pub")

    def protected(self, path: str, recursive: bool = False) -> bool:
        """Whether writing the path (with `recursive`, anything below it) could change the rules."""
        # Check the path both as written and resolved: a write may replace a link, or follow it.
        spellings = {os.path.abspath(path), os.path.realpath(path)}
        only_makes = path.endswith(os.sep) and not recursive
        return any(self._protects(spelling, recursive, only_makes) for spelling in spellings)

    def lists(self, pattern: str, path: str, recursive: bool = False) -> bool:
        """Like `protected`, by one pattern of a `protect:` list alone."""
        named = [] if has_wildcard(pattern) else [_through_links(self._anchor(pattern))]
        return any(
            self._holds_listed([pattern, *named], spelling, recursive)
            or (recursive and any(inside(spelling, each) for each in named))
            for spelling in {os.path.abspath(path), os.path.realpath(path)}
        )

    def with_config(self, config: ConfigSpec) -> RunPaths:
        other = object.__new__(type(self))
        vars(other).update(vars(self), config=config, _protected=None)
        return other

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
            # A run that began elsewhere, or earlier, has not pinned this machine's policy.
            if policy := os.environ.get(sensitive.POLICY_VARIABLE):
                paths.append(os.path.abspath(os.path.expanduser(policy)))
            self._protected = list(dict.fromkeys(map(_through_links, paths)))
        return self._protected

    def secret(self, path: str) -> bool:
        spellings = {os.path.abspath(path), os.path.realpath(path)}
        return any(
            self._secret_by_name(spelling) or self._listed(self.config["secrets"], spelling)
            for spelling in spellings
        )

    def _protects(self, path: str, recursive: bool, only_makes: bool) -> bool:
        local = self.fold(f"/{_slashed(self.show(path))}/")
        if local.endswith("/.git/index.lock/"):
            return False  # removing a stale lock is everyday work
        for name in map(self.fold, sensitive.PROTECTED):
            holds_it = not only_makes and local.endswith(f"/{name.partition('/')[0]}/")
            if (holds_it or f"/{name}/" in local) and not self._is_scratch(path):
                return True
        in_worktree, folded = self.relative(path) is not None, self.fold(path)
        for guarded in map(self.fold, self.protected_paths()):
            # A worktree may itself lie in a protected folder; its files are still the agent's.
            holds_worktree = in_worktree and inside(guarded, self.fold(self.root))
            if inside(guarded, folded) and not holds_worktree:
                return True
            if recursive and inside(folded, guarded):
                return True
        return self._holds_listed(self.config["protect"], path, recursive)

    def _holds_listed(self, patterns: list[str], path: str, recursive: bool) -> bool:
        if self._listed(patterns, path):
            return True
        below = os.walk(path) if recursive and patterns and self.relative(path) is not None else ()
        return any(
            self._listed(patterns, os.path.join(folder, name))
            for folder, _, names in below
            for name in names
        )

    def _is_scratch(self, path: str) -> bool:
        """Whether settings at this path govern nothing: it is in a temporary folder of its own."""
        hidden = path.find(os.sep + ".", len(os.path.commonpath([path, self.root])) - 1)
        if not self.temporary(path) or (hidden >= 0 and inside(path[:hidden], self.root)):
            return False  # a host also reads the settings of the folders above the worktree
        own, folder = _repository(self.root), path
        while (folder := os.path.dirname(folder)) != os.path.dirname(folder):
            if _repository(folder) == own or folder == own:
                return False
        return True

    def _listed(self, patterns: list[str], path: str) -> bool:
        return any(self.covers(pattern, path) for pattern in anywhere(patterns))

    def _secret_by_name(self, path: str) -> bool:
        name = _original(os.path.basename(path).lower())
        words = name.replace("-", ".").replace("_", ".").split(".")
        if name in sensitive.CERTIFICATES or not sensitive.HARMLESS_WORDS.isdisjoint(words):
            return False
        if name.startswith("secrets.") and os.path.dirname(path).endswith(sensitive.NO_VALUES):
            return False
        if name in sensitive.SECRET_NAMES or name.endswith(sensitive.SECRET_ENDINGS):
            return not os.path.isdir(path)  # a virtual environment is often called .env
        local = f"/{_slashed(os.path.dirname(self.show(path)))}/{name}/".lower()
        return (
            name.startswith(sensitive.SECRET_BEGINNINGS)
            or (name == "environ" and path.startswith("/proc/"))
            or (name in sensitive.SECRET_AT_HOME and os.path.dirname(path) == self._user)
            or any(f"/{store.lower()}/" in local for store in sensitive.SECRET_STORES)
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


def _original(name: str) -> str:
    """The name of the file that this one is an editor's or a person's backup of."""
    name = name.strip("#").rstrip("~")
    stem, _, ending = name.rpartition(".")
    if stem and ending in ("swp", "swo"):  # vim hides its file, unless it is hidden already
        return stem[1:] if stem[0] == "." and stem[1:] in sensitive.SECRET_NAMES else stem
    backup = ending in sensitive.BACKUP_ENDINGS or ending.replace("-", "").isdigit()
    return _original(stem) if stem and backup and len(name) < 256 else name


def _repository(folder: str) -> str:
    """The git folder that all worktrees of this folder's repository share."""
    entry = os.path.join(folder, ".git")
    if not os.path.isfile(entry):
        return entry
    with open(entry, errors="replace") as file:
        pointer = file.read(4096).removeprefix("gitdir:").strip().replace("\0", "")
    own = os.path.realpath(os.path.join(folder, pointer))
    holder = os.path.dirname(own)
    return os.path.dirname(holder) if os.path.basename(holder) == "worktrees" else own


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
