"""The effects found so far, and what they have done to the file system."""

from __future__ import annotations

import os

from orchestrator.policy.effects import WRITE, Effect, lineage
from orchestrator.policy.shell.state import MAX_PATH
from orchestrator.policy.shell.values import ANY, NAME, shown

PIPE = "/dev/fd/63"  # what a process substitution expands to
_DEVICES = ("/dev/null", "/dev/tty", "/dev/zero")
_STREAMS = (*_DEVICES, "/dev/stdin", "/dev/stdout", "/dev/stderr")
_OUTPUTS = {"/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2", PIPE}
_MAX_LINKS = 64
_MAX_CONTENT = 256 * 1024


def is_stream(path: str) -> bool:
    return path in _STREAMS or (path.startswith("/dev/fd/") and path[8:].isdigit())


class EffectLog:
    def __init__(self) -> None:
        self.effects: dict[Effect, None] = {}
        self.written: set[str] = set()
        self.contents: dict[str, str] = {}  # all the text that was redirected into each file
        self.made: set[str] = set()  # the folders that the command has created
        self.worktrees: set[str] = set()  # those that the command has added to some repository
        self.inputs: dict[str, None] = {}  # files that a redirect opened for reading
        self.descriptors_crossed = (
            False  # an input may have been put on a descriptor that is for output
        )
        self.words: dict[str, tuple[str, ...]] = {}  # by command line
        self._streams_written: set[str] = set()
        self._links: dict[str, str] = {}

    def add(self, capability: str, target: str | None = None, recursive: bool = False) -> None:
        self.effects[Effect(capability, target and shown(target), recursive)] = None

    def note_words(self, line: str, words: tuple[str, ...]) -> None:
        """A line has lost its quotes, so one that stands for several commands is given no words."""
        self.words[line] = words if self.words.get(line, words) == words else ()

    def collecting(self) -> _Collection:
        """A `with` block whose new effects can be looked at, or dropped, before they are kept."""
        return _Collection(self)

    def keeping(self, capabilities: tuple[str, ...]) -> _Collection:
        """A `with` block for a command that may not run at all. Only these effects are kept."""
        return _Collection(self, capabilities)

    def link(self, path: str, destination: str) -> None:
        """Notes a symlink that does not exist yet, so that later paths through it are followed."""
        if len(self._links) < _MAX_LINKS:
            self._links[os.path.normpath(path)] = destination
        else:
            self.add(WRITE)

    def paths(self, argument: str, folders: tuple[str, ...]) -> list[str]:
        """The absolute paths that an argument may name. They may be partly unknown."""
        if argument[:1] in ("/", ANY, NAME):
            found = [argument]
        else:
            relative = argument.removeprefix("./").lstrip("/")
            found = [f if relative in ("", ".") else os.path.join(f, relative) for f in folders]
        for link, destination in reversed(self._links.items()):
            found += [
                destination + normal[len(link) :]
                for normal in map(os.path.normpath, found[:_MAX_LINKS])
                if (normal + "/").startswith(link + "/")
            ]
        return found

    def touch(self, capability: str, path: str, recursive: bool = False) -> None:
        """Logs a read or write of a path, which may be partly unknown. Streams are not files."""
        if is_stream(path):
            if capability == WRITE and path not in _DEVICES:
                self._streams_written.add(path)
            return
        if ANY in path or NAME in path or len(path) > MAX_PATH:
            self.add(capability)
            # The known part of the path may be enough to refuse it.
            folder = path[:MAX_PATH].replace(NAME, ANY).partition(ANY)[0].rpartition("/")[0]
            if folder and capability == WRITE:
                self.add(capability, folder)
            return
        self.add(capability, path.rstrip("/") or "/", recursive)
        if capability == WRITE:
            self.written.add(os.path.normpath(path))
            self.made.discard(os.path.normpath(path))

    def reopen_inputs(self) -> None:
        """Logs a write to each input file, if the command writes to a stream that may lead to it.

        Linux reopens the file behind a descriptor, so `tee /dev/stdin < a` writes `a`.
        """
        if self._streams_written - (set() if self.descriptors_crossed else _OUTPUTS):
            for path in self.inputs:
                self.touch(WRITE, path)

    def store(self, path: str, text: str) -> None:
        """Notes text that goes into a file, which may be run as a script later on."""
        if not is_stream(path):
            normal = os.path.normpath(path)
            joined = self.contents.get(normal, "") + text
            self.contents[normal] = joined if len(joined) <= _MAX_CONTENT else ANY

    def stored(self, paths: list[str]) -> str | None:
        texts = [self.contents[p] for p in map(os.path.normpath, paths) if p in self.contents]
        return "\n".join(texts) if texts else None

    def make_folder(self, path: str) -> None:
        if ANY in path or NAME in path:
            self.touch(WRITE, path)
        else:
            self.add(WRITE, path.rstrip("/") + "/")
            self.made.add(os.path.normpath(path))

    def is_folder(self, path: str) -> bool:
        normal = os.path.normpath(path)
        return normal in self.made or (normal not in self.written and os.path.isdir(path))


class _Collection:
    def __init__(self, log: EffectLog, kept: tuple[str, ...] | None = None) -> None:
        self._log = log
        self._kept = kept
        self._earlier = log.effects

    def __enter__(self) -> dict[Effect, None]:
        self._log.effects = {}
        return self._log.effects

    def __exit__(self, *_: object) -> None:
        for effect in self._log.effects:
            if self._kept is None or any(name in self._kept for name in lineage(effect.capability)):
                self._earlier[effect] = None
        self._log.effects = self._earlier
