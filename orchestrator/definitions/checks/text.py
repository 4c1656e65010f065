"""Lints for guidance that misleads the agent, or takes more tokens than it is worth."""

import re
from collections.abc import Iterator

from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.checks.names import word
from orchestrator.definitions.compile.modes import LoadedMode
from orchestrator.definitions.problems import Problem
from orchestrator.guidance import regions

HEAVY_BASELINE, HEAVY_BODY, TINY = 500, 1500, 50  # tokens

_NAME = r"(\w+(?:-\w+)*)"
_NARRATED = re.compile(
    rf"""\bset["']?, ?["']?(?:name["']? ?[=:] ?)?["']?{_NAME}["']? ?[)}}]"""  # a call of the tool
    rf"|/mode {_NAME}|\b(?:use|run|path:\**) `/{_NAME}`"
    r"|\b(?:switch|move|go|transition|proceed|return|continue)(?: back| on)? to (?:the )?"
    rf"(?:[`/*]+{_NAME}|{_NAME} mode\b)",
    re.IGNORECASE,
)
_NEGATED = re.compile(r"\b(not|never|cannot|don't|can't)\b[^.;,]*$", re.IGNORECASE)
_WAY_OUT = re.compile(
    r"/mode\b|\bmode\(|\bmode`? tool\b|\b(clear|leave|exit)s? (this|the) mode|\bto (leave|exit)\b",
    re.IGNORECASE,
)


def tokens(text: str) -> int:
    """An estimate, at four characters a token."""
    return len(text) // 4


def lint(mode: LoadedMode, catalog: Catalog) -> Iterator[Problem]:
    body = mode.spec["body"]
    start = mode.body.at(len(mode.body.text) - len(mode.body.text.lstrip()))
    yield from _contributions(mode, catalog)
    yield from _narrated_transitions(mode, catalog)
    onward = mode.spec["allowed_transitions"] or []
    narrated = any(
        match[match.lastindex or 0] in catalog.mode_files for match in _NARRATED.finditer(body)
    )
    if not (narrated or _WAY_OUT.search(body) or any(word(n).search(body) for n in onward)):
        call = f'mode(set, "{onward[0]}")' if onward else "mode(clear)"
        message = f"the body does not say how to leave; end it with, say, 'When done, call {call}'"
        yield start.problem("no-way-out", message)
    if tokens(body) > HEAVY_BODY:
        message = (
            f"the body is about {tokens(body):,} tokens, over {HEAVY_BODY:,}; "
            "move what is not always needed into a skill"
        )
        yield start.problem("heavy-body", message)


def heavy_baseline(catalog: Catalog) -> Iterator[Problem]:
    context = [mount for mount in catalog.baseline if mount.kind == "context"]
    weight = sum(tokens(catalog.library.text(mount, None, context, [])) for mount in context)
    if weight > HEAVY_BASELINE:
        message = (
            f"always-on context is about {weight:,} tokens, over {HEAVY_BASELINE}; "
            "contribute it from the modes that need it, or make it a skill"
        )
        location = catalog.settings.document.key_at("baseline", "context")
        yield location.problem("heavy-baseline", message)


def paired_regions(catalog: Catalog) -> Iterator[Problem]:
    """Count the paired regions in every text that the catalog has read so far."""
    total = 0
    for fragment, (spans, _) in catalog.library.texts.parsed.items():
        if offsets := regions.pairs(spans):
            total += len(offsets)
            message = f"paired regions in this file: {len(offsets)}; edit both halves together"
            yield fragment.at(offsets[0]).problem("paired-regions", message)
    cap = catalog.settings.model.max_paired_regions
    if cap is not None and total > cap:
        message = (
            f"paired regions: {total}, over the cap of {cap}; reword a pair to suit every mode"
        )
        yield catalog.settings.document.at("max_paired_regions").problem("too-many-pairs", message)


def _contributions(mode: LoadedMode, catalog: Catalog) -> Iterator[Problem]:
    for mount in mode.mounts:
        spellings = {mount.name, re.sub("[-_]", " ", mount.name)}
        mentioned = any(word(name).search(mode.spec["body"]) for name in spellings)
        if not mentioned and mount.key not in mode.spec["preload"]:
            message = f"the body never mentions the {mount.kind} '{mount.name}'; say what it is for"
            yield mount.location.problem("unmentioned-contribution", message)
        weight = tokens(catalog.library.text(mount, mode.spec["name"], [], []))
        if mount.kind == "context" and weight < TINY:
            message = f"'{mount.name}' is only about {weight} tokens; put it in the body"
            yield mount.location.problem("tiny-contribution", message)


def _narrated_transitions(mode: LoadedMode, catalog: Catalog) -> Iterator[Problem]:
    """Warn where the body tells the agent to enter a mode outside `allowed_transitions`."""
    allowed, body = mode.spec["allowed_transitions"], mode.spec["body"]
    reported = {mode.spec["name"]}
    for match in _NARRATED.finditer(body) if allowed is not None else ():
        name = match[match.lastindex or 0]
        lead = body[max(match.start() - 60, 0) : match.start()].rpartition("\n")[2]
        if name in (*(allowed or ()), *reported) or _NEGATED.search(lead):
            continue
        if name in catalog.mode_files:
            reported.add(name)
            message = f"the body sends the agent to '{name}'; add that to allowed_transitions"
            location = mode.body.at(max(mode.body.text.find(match[0]), 0))
            yield location.problem("narrated-transition", message)
