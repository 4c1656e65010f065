"""Whether a change is only documentation, which a workflow may let through with no review.

A file counts only by a known name or place, so that an unknown one is reviewed.
"""

import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from orchestrator.policy.patterns import matches
from orchestrator.worktree.git import LARGE, Entries, content_id
from orchestrator.worktree.tree import Worktree

_PLAIN, _LINK = "100644", "120000"
_PROSE = {".md", ".markdown", ".rst", ".adoc"}
_PICTURES = {".png", ".jpg", ".jpeg", ".gif", ".webp"}  # an SVG can hold a script
_FOLDERS = {"doc", "docs", "documentation"}
_LANGUAGE = r"([-_.][a-z]{2}([-_][a-z]{2})?)?"  # as in README.de.md
_ANYWHERE = re.compile(
    rf"(readme|changelog|changes){_LANGUAGE}\.(md|markdown|rst|adoc|txt)|readme|changelog"
)
# Deeper down, or as .txt, such a name may be a program's data or a list of requirements.
_AT_THE_TOP = re.compile(
    r"(history|news|release[-_]?notes|notes|contributing|authors|faq|install|usage|guide|tutorial"
    rf"|upgrading|architecture|roadmap|code[-_]of[-_]conduct|security|support){_LANGUAGE}"
    r"\.(md|markdown|rst|adoc)|changes|news|authors"
)
# What agents are told to read, and text that programs load. Hidden files and folders are too.
_INSTRUCTIONS = re.compile(
    r"(agents?|claude|gemini|qwen|crush|warp|skill|conventions)(\..*)?"
    r"|.*[-.](instructions|prompt|agent|chatmode)\.md"
)
_LOADED = {"agents", "skills", "prompts", "modes", "instructions", "templates"}
_LOADED |= {"test", "tests", "testdata", "fixtures", "node_modules"}
# Hosts' settings that list further files of instructions.
_SETTINGS = ("opencode.json", "opencode.jsonc", ".gemini/settings.json", ".aider.conf.yml")
_IMPORT = re.compile(r"(?<![\w@])@((?:\\ |[^\s`'\"()<>\[\]])+)")
_LISTED = re.compile(r"\"([^\"\n]+)\"|'([^'\n]+)'|([^\s\"',:\[\]]+)")


def is_documentation(worktree: Worktree, base: str, tree: str) -> bool:
    """Whether the trees differ, and only in files that are for people to read."""
    changed = list(worktree.compare(base, tree))
    if not changed or not all(
        is_prose(path) and all(entry.startswith(_PLAIN) for entry in entries if entry)
        for path, *entries in changed
    ):
        return False
    loaded = set(_loaded_by_agents(worktree, worktree.entries(tree)))
    return not any(matches(pattern, path.lower()) for pattern in loaded for path, *_ in changed)


def is_prose(path: str) -> bool:
    """Whether a file is documentation, going by its path alone."""
    file = PurePosixPath(path.lower())
    if _steers(file) or not _LOADED.isdisjoint(file.parent.parts):
        return False
    in_docs = not _FOLDERS.isdisjoint(file.parent.parts) and file.suffix in _PROSE | _PICTURES
    return in_docs or bool(_ANYWHERE.fullmatch(file.name) or _AT_THE_TOP.fullmatch(str(file)))


def _steers(file: PurePosixPath) -> bool:
    hidden = any(part.startswith(".") for part in file.parts)
    return hidden or bool(_INSTRUCTIONS.fullmatch(file.name))


def _loaded_by_agents(worktree: Worktree, entries: Entries) -> Iterator[str]:
    """Lower-case patterns for what the files that steer agents import, link to or list."""
    pending = [path for path in entries if _steers(PurePosixPath(path.lower()))]
    pending += (path for path in _SETTINGS if path in entries)
    seen = set(pending)
    while pending:
        # A deleted file is matched by its name, and only one that exists is followed further.
        read = [p for p in pending if entries[p].startswith(_LINK) or _may_import(p)]
        sizes = worktree.sizes(entries[path] for path in read)
        yield from ("**" for size in sizes.values() if size > LARGE)  # too large to vouch for
        read = [path for path in read if sizes.get(entries[path], LARGE + 1) <= LARGE]
        contents = worktree.contents([content_id(entries[path]) for path in read])
        pending = []
        for path, content in zip(read, contents, strict=True):
            text = content.decode("utf-8-sig", "replace")
            for target in _targets(path, text, is_link=entries[path].startswith(_LINK)):
                yield target.lower()
                if target in entries and target not in seen:
                    seen.add(target)
                    pending.append(target)


def _may_import(path: str) -> bool:
    return path in _SETTINGS or path.lower().endswith((*_PROSE, ".mdc", ".txt", "rules"))


def _targets(path: str, text: str, *, is_link: bool) -> Iterator[str]:
    folder, name = posixpath.split(path)
    if name.lower() == "skill.md":
        yield folder or "."  # a skill's other files are its references
    if is_link:
        yield posixpath.normpath(posixpath.join(folder, text))
    elif path in _SETTINGS:
        words = ("".join(groups) for groups in _LISTED.findall(text))
        yield from (
            f"**/{word}" for word in words if PurePosixPath(word).suffix in {*_PROSE, ".txt"}
        )
    else:
        for written in _IMPORT.findall(text):
            target = written.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?*_")
            # Some hosts read it from the importing file's folder, and some from the project's.
            for start in (folder, "") if target.strip("./") else ():
                yield posixpath.normpath(posixpath.join(start, target))
