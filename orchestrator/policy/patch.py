"""The files that a patch touches, in the `*** Begin Patch` form or as a unified diff."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_HEADERS = ("*** add file:", "*** update file:", "*** delete file:", "*** move to:")
_RENAMES = ("rename from ", "rename to ", "copy to ")
_GIT_HEADER = "diff --git "
_ESCAPES = dict(zip("abtnvfr", "\a\b\t\n\v\f\r", strict=True))


def patch_paths(text: str, strips: bool = False) -> list[str]:
    """The paths that a patch touches.

    The text is always searched for both forms, so that a line of content which looks like one form
    cannot hide the headers of the other. `strips` means that the names in a diff lose their first
    folder, even if it is not a/ or b/.
    """
    # Not splitlines(): hosts end lines only at newlines, and a path may contain other line breaks.
    lines = text.split("\n")
    # Hosts trim a line before they look for a header, so an indented one counts too.
    trimmed = (line.strip() for line in lines)
    paths = [
        line.partition(":")[2].strip() for line in trimmed if line.lower().startswith(_HEADERS)
    ]
    for name, prefix in _diff_names(lines):
        if name != "/dev/null":
            paths.append(name.removeprefix(prefix))
            if strips and not name.startswith(prefix):
                paths.append(name.partition("/")[2])
    return list(dict.fromkeys(filter(None, paths)))


def _diff_names(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Each name in a header, with the prefix that git would have put on it."""
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.startswith("--- ") and following.startswith("+++ "):
            yield _unquoted(line[4:].partition("\t")[0]), "a/"
            yield _unquoted(following[4:].partition("\t")[0]), "b/"
        elif line.startswith(_RENAMES):
            yield _unquoted(line.split(" ", 2)[2]), ""
        elif line.startswith(_GIT_HEADER):
            # This is the only header for a change of file mode, or for an empty or binary file.
            # Names may contain spaces, so the line is split in the middle: the two names differ
            # only in a rename or a copy, which has its own headers.
            both = line.removeprefix(_GIT_HEADER).strip()
            old, new = both[: len(both) // 2], both[len(both) // 2 + 1 :]
            if old == new or ("/" in old and old.partition("/")[2] == new.partition("/")[2]):
                yield _unquoted(new), "b/"


def _unquoted(name: str) -> str:
    """Git writes a name with unusual characters as a C string, as in "caf\\303\\251.py"."""
    name = name.strip()
    if not name.startswith('"'):
        return name
    import re

    def unescaped(escape: re.Match[str]) -> str:
        if escape[1]:
            return _ESCAPES.get(escape[1], escape[1])
        return os.fsdecode(bytes(int(code, 8) for code in escape[0].split("\\")[1:]))

    quoted = name[1:].removesuffix('"')
    return re.sub(r"(?:\\[0-3][0-7][0-7])+|\\(.)", unescaped, quoted).partition("\0")[0]
