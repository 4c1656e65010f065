"""Overlays: a project's changes to sections of a file that it does not own."""

import re
from dataclasses import dataclass

from orchestrator.definitions.load.documents import Document, read_yaml
from orchestrator.definitions.load.models import OverlayFile
from orchestrator.definitions.load.sources import Fragment, Location, Source, split_frontmatter
from orchestrator.definitions.load.validation import read_model
from orchestrator.definitions.problems import DefinitionError, Problem, hint
from orchestrator.guidance.sections import anchored, sections

_ACTIONS = ("replace", "add", "drop")
# Any comment of this shape is a directive, so that a misspelt one cannot pass as text.
_DIRECTIVE = re.compile(r"^[ \t]*<!--[ \t]*(?!mode:)(\w+):(.*)-->[ \t]*$\n?", re.MULTILINE)
_FORMS = "<!-- replace: HEADING -->, <!-- add: HEADING --> or <!-- drop: HEADING -->"


@dataclass(frozen=True)
class Edit:
    action: str
    anchor: str
    location: Location
    fragment: Fragment


@dataclass(frozen=True)
class Overlay:
    document: Document
    target: str
    modes: list[str]
    edits: list[Edit]


def read_overlay(source: Source) -> Overlay:
    frontmatter, body = split_frontmatter(source)
    if frontmatter is None:
        message = "an overlay starts with frontmatter that has 'overlay: {target: ...}'"
        raise Location(source).failure("syntax", message)
    document = read_yaml(frontmatter)
    problems: list[Problem] = []
    model = read_model(OverlayFile, document, problems)
    edits = _edits(body, problems)
    if problems or model is None:
        raise DefinitionError(problems)
    return Overlay(document, model.overlay.target, model.overlay.modes, edits)


def _edits(body: Fragment, problems: list[Problem]) -> list[Edit]:
    marks = list(_DIRECTIVE.finditer(body.text))
    bounds = [*(mark.start() for mark in marks), len(body.text)]
    if not marks or body.text[: bounds[0]].strip():
        start = body.at(len(body.text) - len(body.text.lstrip()))
        problems.append(start.problem("bad-overlay", f"begin each change with {_FORMS}"))
    edits = []
    for mark, end in zip(marks, bounds[1:], strict=True):
        location = body.at(mark.start())
        fragment = Fragment(body.source, body.text[mark.end() : end], location.line + 1)
        if mark[1] not in _ACTIONS:
            message = f"an overlay cannot '{mark[1]}'{hint(mark[1], _ACTIONS)}"
            problems.append(location.problem("bad-overlay", message))
        elif mark[1] == "drop" and fragment.text.strip():
            problems.append(location.problem("bad-overlay", f"'drop' takes no text; use {_FORMS}"))
        edits.append(Edit(mark[1], mark[2].strip(), location, fragment))
    return edits


def apply(edit: Edit, new: str, text: str, target: Source) -> str:
    """`text` with one section changed. `new` is the edit's own text, as this mode reads it."""
    lines = text.split("\n")
    found = anchored(lines, edit.anchor)
    if not found:
        titles = {section.title for section in sections(lines)}
        message = f"{target.shown} has no heading '{edit.anchor}'{hint(edit.anchor, titles)}"
        raise edit.location.failure("bad-overlay", message)
    if len(found) > 1:
        message = (
            f"'{edit.anchor}' matches {len(found)} headings in {target.shown}; give its level, "
            "as in '## Steps', or change the section around it"
        )
        raise edit.location.failure("bad-overlay", message)
    section = found[0]
    keep = {"drop": section.start, "replace": section.start + 1, "add": section.end}[edit.action]
    parts = ("\n".join(lines[:keep]), new, "\n".join(lines[section.end :]))
    return "\n\n".join(part.strip("\n") for part in parts if part.strip())
