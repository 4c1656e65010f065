"""Finding the paths that a pattern covers, for thousands of patterns and of paths."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile

from orchestrator.policy.patterns import has_wildcard, matches, names_in

_FEW = 20


class PathList:
    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = sorted(paths)
        self._searches = 0

    def covered_by(self, pattern: str) -> Iterator[str]:
        names = names_in(pattern)
        start = "/".join(takewhile(lambda name: not has_wildcard(name), names))
        candidates: Sequence[str] = self.paths
        if start:
            # "0" is the character after "/".
            first, last = (bisect_left(self.paths, start + end) for end in ("", "0"))
            candidates = self.paths[first:last]
        if len(candidates) <= _FEW or not has_wildcard(pattern):
            return (path for path in candidates if matches(pattern, path))
        # Only a path that holds each of the pattern's literal texts is worth matching.
        texts = [text for name in names for text in re.split(r"[\[{].*[\]}]|[*?]", name) if text]
        self._searches += 1
        if self._searches > _FEW:  # an index pays only for many patterns
            holders = (self._by_triple.get(t, ()) for text in texts for t in _triples(text))
            candidates = min([candidates, *holders], key=len)
        for text in reversed(texts):
            candidates = [path for path in candidates if text in path]
        return (path for path in candidates if matches(pattern, path))

    @cached_property
    def _by_triple(self) -> dict[str, list[str]]:
        holders = defaultdict(list)
        for path in self.paths:
            for triple in _triples(path):
                holders[triple].append(path)
        return holders


def _triples(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(len(text) - 2)}
