"""Finding the paths that a pattern covers, for thousands of patterns and of paths."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from orchestrator.policy.patterns import has_wildcard, matches, names_in

_FEW = 20  # paths that are quicker to try than to narrow down


class PathList:
    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = sorted(paths)
        self._joined = "\0".join(self.paths)
        self._holding: dict[str, list[str]] = {}

    def covered_by(self, pattern: str) -> Iterator[str]:
        names = names_in(pattern)
        start = "/".join(takewhile(lambda name: not has_wildcard(name), names))
        candidates: Sequence[str] = self.paths
        if start:
            # "0" is the character after "/".
            first, last = (bisect_left(self.paths, start + end) for end in ("", "0"))
            candidates = self.paths[first:last]
        for name in names if has_wildcard(pattern) else ():
            for text in re.split(r"[\[{].*[\]}]|[*?]", name):
                if text and len(candidates) > _FEW:
                    candidates = min(candidates, self._with(text), key=len)
        return (path for path in candidates if matches(pattern, path))

    def _with(self, text: str) -> list[str]:
        if text not in self._holding:
            paths = self.paths if text in self._joined else ()
            self._holding[text] = [path for path in paths if text in path]
        return self._holding[text]
