"""The repository's files, as the detectors read them."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from orchestrator.gates.sources import named_as_test, project_paths
from orchestrator.policy.patterns import name_matches

# A manifest under one of these is not a part of the product, unless a workspace lists it.
_ASIDE = re.compile(
    r"(^|/)(\..*|_*(examples?|samples?|demos?|fixtures?|testdata|tests?|templates?|docs?|vendor"
    r"|third[_-]party|node_modules|bench(es|marks?)?|fuzz|playgrounds?)_*)(/|$)"
)
_AUTOMATION = re.compile(
    r"(^|/)(Makefile|[jJ]ustfile|tox\.ini|noxfile\.py|pyproject\.toml|\.pre-commit-config\.yaml"
    r"|\.gitlab-ci\.yml|\.github/workflows/[^/]+|\.husky/[^/]+|\.?lint-?staged[^/]*)$"
)
_PARSERS: dict[str, Callable[[str], Any]] = {
    "json": json.loads,
    "toml": tomllib.loads,
    "yaml": yaml.safe_load,
}


class Layout:
    """`here` is the folder that the person is in. Paths are relative to `root`, which is ''."""

    def __init__(self, root: Path, here: str = "") -> None:
        self.root, self.here = root, here
        self.paths = frozenset(project_paths(root))
        self.notes: list[str] = []
        self.data = cache(self._parsed)

    def has(self, folder: str, *patterns: str) -> bool:
        return any(any((self.root / folder).glob(pattern)) for pattern in patterns)

    def text(self, folder: str, name: str) -> str:
        try:
            raw = (self.root / folder / name).read_bytes()
        except OSError:
            return ""
        return raw.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def _parsed(self, folder: str, name: str) -> dict[str, Any]:
        text = self.text(folder, name)
        try:
            return table(_PARSERS[name.rpartition(".")[2]](text) if text else None)
        except (ValueError, RecursionError, yaml.YAMLError) as error:
            cause, path = " ".join(str(error).split()), joined(folder, name)
            self.notes.append(f"{path} cannot be read ({cause}); correct it and run init again")
            return {}

    def folders(self, *manifests: str) -> list[str]:
        """The folders that have one of these files, parents first."""
        named = (path.rpartition("/") for path in self.paths)
        return sorted({f for f, _, name in named if any(name_matches(m, name) for m in manifests)})

    def is_aside(self, folder: str) -> bool:
        return bool(_ASIDE.search(folder)) and not within(self.here, folder)

    def files(self, folder: str, without: Iterable[str] = ()) -> list[str]:
        """The files below a folder, relative to it, apart from those in these deeper folders."""
        deeper = tuple(
            f"{other}/" for other in without if other != folder and within(other, folder)
        )
        own = (path for path in self.paths if within(path, folder) and not path.startswith(deeper))
        return sorted(path.removeprefix(f"{folder}/") if folder else path for path in own)

    def has_tests(self, folder: str, suffixes: tuple[str, ...], without: Iterable[str]) -> bool:
        files = self.files(folder, without)
        return any(path.endswith(suffixes) and named_as_test(path) for path in files)

    def automation(self, folder: str) -> str:
        """The text of the files in which the project says what it runs: CI, hooks and tasks."""
        homes = (folder, "")
        found = (p for p in sorted(self.paths) if (match := _AUTOMATION.search(p))
                 and p[: match.start()] in homes)  # fmt: skip
        return re.sub(r"(?m)^\s*#.*", "", "\n".join(self.text("", path) for path in found))


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The mapping at these keys of a manifest, or an empty one if anything else is there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def texts(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def joined(folder: str, name: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, name))
    return "" if path == "." else path


def relative(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def upward(folder: str) -> Iterator[str]:
    """The folder, and each above it."""
    yield folder
    while folder:
        yield (folder := folder.rpartition("/")[0])


def listed(folder: str, workspace: str, patterns: Iterable[str]) -> bool:
    """Whether a workspace's globs name a folder. The last that matches decides; `!` leaves out."""
    found = False
    for pattern in patterns:
        glob = re.escape(joined(workspace, pattern.removeprefix("!")))
        glob = glob.replace(r"\*\*/", "(?:.+/)?").replace(r"\*\*", ".+").replace(r"\*", "[^/]+")
        if re.fullmatch(glob, folder):
            found = not pattern.startswith("!")
    return found


def workspace_of(layout: Layout, folder: str, manifest: str, *keys: str) -> str | None:
    """The folder above whose manifest has, at `keys`, a table that lists this among `members`."""
    for above in list(upward(folder))[1:]:
        workspace = table(layout.data(above, manifest), *keys)
        left_out = (f"!{glob}" for glob in texts(workspace.get("exclude")))
        if listed(folder, above, [*texts(workspace.get("members")), *left_out]):
            return above
    return None
