"""Finds old build output whose source a change has deleted. Many builds never remove it."""

import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from orchestrator.policy.generated import BUILD_FOLDERS

_MODULE = re.compile(r"(?:(?:src|source|lib)/)?(.+)\.[cm]?[jt]sx?")
_COMPILED = (".js", ".mjs", ".cjs", ".jsx", ".d.ts", ".d.mts", ".d.cts")
_FORMATS = ("", "src", "esm", "cjs", "types")


def orphans(
    root: Path, folders: Iterable[str], before: Collection[str], now: Collection[str]
) -> set[str]:
    """Of ignored `folders`, given two trees' paths: `src/a.ts` is taken to make `dist/a.js`."""
    found = set()
    deleted = [path for path in before if path not in now]
    for folder in folders if deleted else ():
        package, name = posixpath.split(folder)
        if name in BUILD_FOLDERS and (gone := _modules(package, deleted)):
            found |= {
                posixpath.join(folder, form, module + suffix)
                for module in gone - _modules(package, now)
                for form in _FORMATS
                for suffix in _COMPILED
            }
    return {path for path in found if path not in now and (root / path).is_file()}


def _modules(package: str, paths: Iterable[str]) -> set[str]:
    start = f"{package}/" if package else ""
    own = (path.removeprefix(start) for path in paths if path.startswith(start))
    return {match[1] for path in own if (match := _MODULE.fullmatch(path))}
