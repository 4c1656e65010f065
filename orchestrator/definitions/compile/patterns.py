"""The path patterns in definitions, and the slips that their spelling alone gives away.

These are errors. Whether a pattern matches anything changes as files come and go, so that is only
a lint: see `checks.patterns`.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from orchestrator.definitions.load.documents import Document, KeyPath
from orchestrator.definitions.load.sources import Location
from orchestrator.definitions.problems import Problem

# `grant` and `limit` are a mode's scopes, under `safe` and under the other tiers.
Use = Literal["protect", "secrets", "exclude", "files", "paths", "grant", "limit", "condition"]


@dataclass(frozen=True)
class WrittenPattern:
    text: str
    use: Use
    location: Location
    folded: bool = False  # YAML joined several lines to make it

    def problems(self, root: Path) -> list[Problem]:
        named = self.text.strip() and os.path.lexists(root / self.text)
        slip = None if named else self._slip(root)
        return [self.location.problem("bad-pattern", slip)] if slip else []

    def _slip(self, root: Path) -> str | None:
        text = self.text
        if not text.strip():
            return "an empty pattern covers every file; remove it"
        if self.folded or "\n" in text:
            return "these lines are read as one pattern; begin each line with '- '"
        if re.search(r"[\0-\x1f]", text):
            return f"{text!r} holds a control character; write / between folders, not \\"
        if text.startswith("^") or re.search(r"\.[*+].*\\\.|\\\.\w+\$$", text):
            return f"'{text}' is a regular expression; write a glob, such as '**/*.pem'"
        if "\\" in text:
            return "write / between folders, as in '{}'".format(text.replace("\\", "/"))
        if text.startswith("!"):
            return "a pattern cannot be negated with '!'; list only the paths that are meant"
        if re.match(r"\$[A-Z{]|%\w+%", text):
            return "variables are not expanded; write the path, with ~ for the home folder"
        if len(parts := _several(text, root)) > 1:
            if self.use in ("grant", "limit"):
                return f"'{text}' is read as one pattern; give each its own entry"
            if self.use == "condition":
                return f"'{text}' is read as one pattern; put each in its own quotes"
            return f"'{text}' is read as one pattern; write a list: [{', '.join(map(repr, parts))}]"
        return None


def _several(text: str, root: Path) -> list[str]:
    """The patterns that were probably meant, if a list was written as one text."""
    # A comma between braces or brackets is part of a glob.
    parts = re.findall(r"(?:\{[^{}]*\}|\[[^\[\]]*\]|[^,;])+", text)
    if len(parts) == 1 and all(os.path.lexists(root / word) for word in text.split()):
        parts = text.split()
    return [part.strip() for part in parts if part.strip()]


def listed(document: Document, path: KeyPath, value: Any, use: Use) -> Iterator[WrittenPattern]:
    """The patterns of the list at `path`, which may have been written as a single text."""
    for index, text in enumerate(value if isinstance(value, list) else ()):
        if isinstance(text, str):
            folded = not document.folded.isdisjoint({path, (*path, index)})
            yield WrittenPattern(text, use, document.at(*path, index), folded)
