"""A file's text as one mode reads it: regions chosen, overlays applied, mentions expanded."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from orchestrator.definitions.compile.overlays import Overlay, apply, read_overlay
from orchestrator.definitions.load.discovery import MENTION, Discovery
from orchestrator.definitions.load.sources import Fragment, Location, Source, split_frontmatter
from orchestrator.definitions.problems import DefinitionError, Problem, hint
from orchestrator.guidance import regions


class Texts:
    def __init__(self, discovery: Discovery, modes: Mapping[str, Source]) -> None:
        self.discovery = discovery
        self.modes = modes
        # Everything read so far, for `check` to count paired regions in.
        self.parsed: dict[Fragment, tuple[list[regions.Span], list[Problem]]] = {}
        # An overlay whose target is unknown might have been meant for any file, so its problem
        # stops every run.
        self.problems: list[Problem] = []
        self.overlays: dict[Path, list[Overlay]] = {}
        self.bases: dict[Source, Source] = {}  # the mode that each one extends
        for source in reversed(discovery.files("overlays")):
            try:
                overlay = read_overlay(source)
                self.overlays.setdefault(self._target(overlay), []).append(overlay)
            except DefinitionError as error:
                self.problems += error.problems

    def read(
        self,
        source: Source,
        mode: str | None,
        problems: list[Problem],
        given: Collection[Path] = (),
    ) -> str:
        """The final text. A mention of a file in `given` is dropped, as the agent has that file."""
        seen = {source.path, *given}
        lines = []
        numbers: dict[str, int] = {}
        mentions = set()
        for line in self.adapted(source, mode, problems).split("\n"):
            if not MENTION.fullmatch(line.strip()) or not _is_path(line):
                lines.append(line)
                continue
            if line in mentions:
                continue
            mentions.add(line)
            numbers = numbers or {text: n for n, text in enumerate(source.lines, 1)}
            location = Location(source, numbers.get(line, 1), line.index("@") + 1)
            path = self.find(line.strip(), location, problems)
            if path and path not in seen:
                seen.add(path)
                lines.append(self.adapted(self.discovery.source(path), mode, problems))
        return "\n".join(lines).strip()

    def adapted(self, source: Source, mode: str | None, problems: list[Problem]) -> str:
        """The text with its regions and overlays applied, but its mentions not yet expanded."""
        try:
            text = self._render(split_frontmatter(source)[1], mode, problems)
        except DefinitionError as error:
            problems += error.problems
            return ""
        if source in self.bases:
            text = f"{self.adapted(self.bases[source], mode, problems)}\n\n{text.strip()}"
        for overlay in self.overlays.get(source.path, []):
            for edit in overlay.edits if not overlay.modes or mode in overlay.modes else ():
                try:
                    text = apply(edit, self._render(edit.fragment, mode, problems), text, source)
                except DefinitionError as error:
                    problems += error.problems
        return text.strip("\n")

    def find(
        self,
        reference: str,
        location: Location,
        problems: list[Problem],
        forms: tuple[str, ...] = ("{}",),
    ) -> Path | None:
        """The file that a reference names. If there is none, the reason is added to `problems`."""
        try:
            path = self.discovery.locate(reference, location, forms)
        except DefinitionError as error:
            problems += error.problems
            return None
        if path is None:
            mention = MENTION.fullmatch(reference)
            message = f"'{reference}' names no file, so it is left out"
            if mention and all(layer.namespace != mention[1] for layer in self.discovery.layers):
                message += f"; give the folder of '{mention[1]}' under 'bundles:' in the config"
            problems.append(location.problem("unresolved-mention", message))
        return path

    def _render(self, fragment: Fragment, mode: str | None, problems: list[Problem]) -> str:
        if fragment not in self.parsed:
            spans, faults = regions.parse(fragment.text, self.modes)
            self.parsed[fragment] = spans, [self._problem(fragment, fault) for fault in faults]
        spans, found = self.parsed[fragment]
        problems += found
        return regions.render(spans, mode)

    def _problem(self, fragment: Fragment, fault: regions.Fault) -> Problem:
        help_ = hint(fault.unknown, self.modes) if fault.unknown else ""
        return fragment.at(fault.offset).problem("bad-region", fault.message + help_)

    def _target(self, overlay: Overlay) -> Path:
        for index, name in enumerate(overlay.modes):
            if name not in self.modes:
                location = overlay.document.at("overlay", "modes", index)
                message = f"there is no mode '{name}'{hint(name, self.modes)}"
                raise location.failure("unknown-mode", message)
        if overlay.target in self.modes:
            return self.modes[overlay.target].path
        location = overlay.document.at("overlay", "target")
        if path := self.discovery.locate(overlay.target, location):
            return path
        message = f"'{overlay.target}' is no mode and no file{hint(overlay.target, self.modes)}"
        raise location.failure("bad-overlay", message)


def _is_path(line: str) -> bool:
    """Tell `@wiki:my notes.md` from a line of prose that happens to start like a mention."""
    return len(line.split()) == 1 or re.search(r"\.\w{1,5}$", line.rstrip()) is not None
