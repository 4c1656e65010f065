"""Whether a plan's patterns, taken together, still limit what may be written."""

from collections.abc import Iterable, Sequence
from functools import cache
from string import ascii_lowercase

from orchestrator.gates.protocol import Context
from orchestrator.gates.sources import SOURCE, is_test
from orchestrator.policy.path_list import PathList
from orchestrator.policy.patterns import has_wildcard, names_in

_NEARLY_ALL = 0.9
_SMALL = 10  # in a repository with fewer files, an honest change may well touch every folder


def existing_files(context: Context) -> PathList:
    return PathList(context.worktree.entries(context.tree) if context.tree else ())


def too_broad(patterns: Sequence[str], files: PathList) -> list[str]:
    """The causes, each of which reads on from "the plan"."""
    unplaced = [pattern for pattern in patterns if not _names_a_place(pattern)]
    alone = [pattern for pattern in unplaced if _admits_any_code([pattern])]
    causes = [f"writes {p!r}, which is too broad: it matches files of any name" for p in alone]
    if causes:
        return causes
    if _admits_any_code(unplaced):
        return [_together(unplaced, "files of any name")]
    return _covers_the_repository(patterns, files)


def _names_a_place(pattern: str) -> bool:
    names = names_in(pattern)
    return bool(names) and not any(mark in names[0] for mark in "*?[")


def _ends_open(pattern: str) -> bool:
    """Whether it leaves the names of files open, which `**/models.py` does not."""
    return has_wildcard(names_in(pattern)[-1]) or not pattern.endswith(SOURCE)


def _admits_any_code(patterns: Iterable[str]) -> bool:
    """Tried on made-up names, so that the answer is the same in an empty repository."""
    invented, families = _invented()
    matched = {path for pattern in patterns for path in invented.covered_by(pattern)}
    return bool(matched) and any(3 * len(matched & family) > len(family) for family in families)


@cache
def _invented() -> tuple[PathList, list[set[str]]]:
    """Families of paths that no plan could honestly mean. Names begin and end with every letter."""
    stems = [f"{a}9q{b}" for a, b in zip(ascii_lowercase, reversed(ascii_lowercase), strict=True)]
    # At the top, `*.py` is a flat project's source folder, so there only every type is too much.
    families = [{stem + suffix for stem, suffix in zip(stems, SOURCE, strict=False)}]
    for depth in (1, 2, 3):
        families += ({f"{stem}/" * depth + stem + suffix for stem in stems} for suffix in SOURCE)
    return PathList(path for family in families for path in family), families


def _covers_the_repository(patterns: Sequence[str], files: PathList) -> list[str]:
    covered: set[str] = set()
    swept: dict[str, set[str]] = {}  # by each folder or glob; a file that is named is not swept
    for pattern in patterns:
        found = set(files.covered_by(pattern))
        covered |= found
        if found - {"/".join(names_in(pattern))}:
            swept[pattern] = found
    # Hidden folders and the loose files at the top are settings, which few plans would name.
    content = {p for p in files.paths if p[0] != "." and ("/" in p or p.endswith(SOURCE))}
    code = {path for path in content if path.endswith(SOURCE) and not is_test(path)}

    unplaced = [p for p in swept if not _names_a_place(p) and _ends_open(p)]
    in_folders = {path for path in code if "/" in path}
    anywhere = {path for pattern in unplaced for path in swept[pattern]}
    if len(in_folders) > 1 and _nearly_all(in_folders, anywhere):
        return [_together(unplaced, "nearly all of the code, without naming its folder")]

    wide = {path for found in swept.values() for path in found if path in content}
    folders = {path.partition("/")[0] if "/" in path else "" for path in wide if not is_test(path)}
    several = len(wide) >= _SMALL and len(folders) > 1
    if several and code and _nearly_all(content, covered) and _nearly_all(code, covered):
        return [_together(list(swept), f"{len(covered)} of the {len(files.paths)} files here")]
    return []


def _nearly_all(paths: set[str], covered: set[str]) -> bool:
    return len(paths & covered) >= _NEARLY_ALL * len(paths)


def _together(patterns: Sequence[str], what: str) -> str:
    shown = ", ".join(map(repr, patterns[:5])) + (" and more" if len(patterns) > 5 else "")
    return f"writes {shown}, which is too broad: that matches {what}"
