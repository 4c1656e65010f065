"""The one glob dialect, for scopes, plans, `protect:` and `secrets:`.

`*`, `?`, `[a-z]` and `{a,b}` stay inside a name, `**` crosses folders, and a pattern that names a
folder covers all below it. A name always matches itself, so `app/[id]/page.tsx` needs no escapes.
"""

from __future__ import annotations


def has_wildcard(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[{")


def readings(listed: list[str]) -> list[str]:
    """The patterns of `protect:` or `secrets:`, in which `/a` may also start at the project's root.

    That is how .gitignore reads it. Both lists only restrict, so it is safe to read it both ways.
    """
    return [*listed, *(f".{pattern}" for pattern in listed if pattern.startswith("/"))]


def anywhere(listed: list[str]) -> list[str]:
    """As in .gitignore, a listed pattern with no slash applies in every folder."""
    return [pattern if "/" in pattern else f"**/{pattern}" for pattern in readings(listed)]


def covered_by_list(listed: list[str], path: str) -> bool:
    """Whether a list such as `protect:` covers a path that is relative to the project's root."""
    return any(matches(pattern, path) for pattern in anywhere(listed))


def name_matches(pattern: str, name: str) -> bool:
    if pattern == name or not has_wildcard(pattern):
        return pattern == name
    if pattern.endswith("*") and not has_wildcard(pattern[:-1]):
        # Patterns like `mcp__*` are tested on every call, so avoid compiling a regex.
        return name.startswith(pattern[:-1])
    from fnmatch import fnmatchcase

    before, _, rest = pattern.partition("{")
    choices, closed, after = rest.partition("}")
    if not closed:
        return fnmatchcase(name, pattern)
    return any(fnmatchcase(name, before + choice + after) for choice in choices.split(","))


def matches(pattern: str, path: str) -> bool:
    """Whether a pattern covers a path. Both are relative to one folder, or both absolute."""
    return _walk(pattern, path)[0]


def reaches_below(pattern: str, folder: str) -> bool:
    """Whether the pattern covers a folder, or could cover something in it."""
    return any(_walk(pattern, folder))


def names_in(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def _walk(pattern: str, path: str) -> tuple[bool, bool]:
    """Whether the pattern covers the path, and if not, whether it might match below the path."""
    parts, names = names_in(pattern), names_in(path)
    # `src/*` means the files in src, where `src` and `src/**` also mean those in its subfolders.
    covers_below = not parts or pattern.endswith("/") or not any(mark in parts[-1] for mark in "*?")
    positions = {0}
    for depth in range(len(names) + 1):
        pending = list(positions)
        while pending:
            position = pending.pop()
            if position < len(parts) and parts[position] == "**" and position + 1 not in positions:
                positions.add(position + 1)
                pending.append(position + 1)
        if len(parts) in positions and (covers_below or depth == len(names)):
            return True, False
        if depth < len(names):
            positions = {
                position + (parts[position] != "**")
                for position in positions
                if position < len(parts) and name_matches(parts[position], names[depth])
            }
    return False, bool(positions)
