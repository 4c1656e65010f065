"""Which dependencies a project declares, and whether a lock file pins them for the scanner."""

import json
import re
import tomllib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.gates.protocol import CannotCheck

_REQUIREMENTS = re.compile(r"(^|/)[^/]*requirements[^/]*\.txt$|(^|/)requirements/[^/]+\.txt$")
_PINNED = re.compile(r"^ *(?:[\w.-]+(?:\[.*\])? *[=>~]=|-r )", re.M)
# Each lock file's ecosystem, and what it holds once it pins anything but the project itself.
_LOCKS = {
    "uv.lock": ("PyPI", "registry ="),
    "poetry.lock": ("PyPI", "[[package]]"),
    "pdm.lock": ("PyPI", "[[package]]"),
    "pylock.toml": ("PyPI", "[[packages]]"),
    "Pipfile.lock": ("PyPI", '"version"'),
    "package-lock.json": ("npm", 'ependencies"'),
    "pnpm-lock.yaml": ("npm", "resolution:"),
    "yarn.lock": ("npm", "version"),
    "bun.lock": ("npm", 'ependencies"'),
    "Cargo.lock": ("crates.io", "source ="),
    "go.mod": ("Go", "require"),
    "Gemfile.lock": ("RubyGems", "specs:"),
    "composer.lock": ("Packagist", '"version"'),
    "pom.xml": ("Maven", "<dependency>"),
    "gradle.lockfile": ("Maven", ":"),
    "packages.lock.json": ("NuGet", '"resolved"'),
    "pubspec.lock": ("Pub", "version:"),
    "mix.lock": ("Hex", ":hex"),
}
# Manifests that are not parsed here: their ecosystem, and the sign that they declare something.
_OPAQUE = {
    "setup.py": ("PyPI", r"install_requires\s*=(?!\s*(\[\s*\]|\(\s*\)))"),
    "setup.cfg": ("PyPI", r"install_requires *=(?: *|\s+[ \t])\w"),
    "Gemfile": ("RubyGems", r"(?m)^\s*gem\b"),
    "composer.json": ("Packagist", r'"require"'),
    "build.gradle": ("Maven", r"\bdependencies\b"),
    "build.gradle.kts": ("Maven", r"\bdependencies\b"),
    "pubspec.yaml": ("Pub", r"(?m)^dependencies:"),
    "mix.exs": ("Hex", r"\{:\w+, *\""),
    ".csproj": ("NuGet", r"<PackageReference"),
}
# Manifests in these folders are samples, or somebody else's.
_FOREIGN = re.compile(r"(^|/)(node_modules|testdata|fixtures|__fixtures__|site-packages)/")


@dataclass(frozen=True)
class Dependency:
    manifest: str
    ecosystem: str
    name: str  # empty for a manifest that is not parsed
    wanted: str  # the version or range, as written
    runtime: bool = True


class Inventory:
    """A project's manifests and lock files. `read` gives a file's content."""

    def __init__(self, paths: Iterable[str], read: Callable[[str], bytes]) -> None:
        self.locks: dict[str, str] = {}  # path -> ecosystem, for those that pin something
        self.declared: list[Dependency] = []
        self._pins: dict[str, str] = {}
        for path in sorted(filter(is_manifest, paths)):
            text = _text(path, read(path))
            try:
                self.declared += _declared(path, text)
            except (ValueError, TypeError, AttributeError) as error:
                raise CannotCheck(f"{path} cannot be read ({error}); correct it") from error
            ecosystem, sign = _LOCKS.get(_name(path), ("", ""))
            if is_requirements(path):
                ecosystem, text = "PyPI", " ".join(_PINNED.findall(text))
            if ecosystem and text and sign in text:
                self.locks[path] = ecosystem
                self._pins[ecosystem] = f"{self._pins.get(ecosystem, '')} {_plain(text)}"

    def unpinned(self) -> list[Dependency]:
        """The dependencies that no lock file mentions, which a scanner therefore cannot see."""
        return [dependency for dependency in self.declared if not self._pinned(dependency)]

    def _pinned(self, dependency: Dependency) -> bool:
        pins = self._pins.get(dependency.ecosystem, "")
        name = rf"(?<![\w-]){re.escape(_plain(dependency.name))}(?![\w-])"
        return bool(pins and (not dependency.name or re.search(name, pins)))


def is_requirements(path: str) -> bool:
    return bool(_REQUIREMENTS.search(path))


def is_manifest(path: str) -> bool:
    known = _name(path) in {*_LOCKS, *_OPAQUE, *_PARSERS} or is_requirements(path)
    return known and not _FOREIGN.search(path)


def only_declares(path: str) -> bool:
    """A manifest that is parsed, so that an edit to its dependencies can be told from any other."""
    return _name(path) in _PARSERS


def _text(path: str, content: bytes) -> str:
    if is_requirements(path) and content.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):
        raise CannotCheck(
            f"{path} starts with a byte order mark, which makes osv-scanner overlook packages; "
            "save it as UTF-8 without one"
        )
    return content.decode("utf-8-sig", "replace")


def _name(path: str) -> str:
    return ".csproj" if path.endswith(".csproj") else path.rpartition("/")[2]


def _plain(text: str) -> str:
    return text.lower().replace("_", "-").replace(".", "-")


def _declared(path: str, text: str) -> list[Dependency]:
    name = _name(path)
    if is_requirements(path):
        return [Dependency(path, "PyPI", *entry) for entry in _pep508(text.splitlines(), True)]
    if name in _OPAQUE and re.search(_OPAQUE[name][1], text):
        return [Dependency(path, _OPAQUE[name][0], "", "")]
    if name in _PARSERS and text.strip():
        ecosystem, parse = _PARSERS[name]
        return [Dependency(path, ecosystem, *entry) for entry in parse(text)]
    return []


_Entries = Iterator[tuple[str, str, bool]]


def _pep508(requirements: Iterable[Any], runtime: bool) -> _Entries:
    for requirement in requirements:
        if isinstance(requirement, str) and (match := re.match(r"\s*(\w[\w.-]*)(.*)", requirement)):
            yield match[1], match[2].strip(), runtime


def _table(table: dict[str, Any], runtime: bool) -> _Entries:
    for name, wanted in table.items():
        local = re.match(r"(file|link|workspace):|\{.*'path':", str(wanted))
        if name != "python" and not local:
            yield name, str(wanted), runtime


def _pyproject(text: str) -> _Entries:
    document = tomllib.loads(text)
    project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {})
    yield from _pep508(project.get("dependencies", []), True)
    yield from _table(poetry.get("dependencies", {}), True)
    for groups in (project.get("optional-dependencies", {}), document.get("dependency-groups", {})):
        for group in groups.values():
            yield from _pep508(group, False)


def _pipfile(text: str) -> _Entries:
    return _table(tomllib.loads(text).get("packages", {}), True)


def _package_json(text: str) -> _Entries:
    document = json.loads(text)
    for key in ("dependencies", "optionalDependencies", "devDependencies"):
        yield from _table(document.get(key, {}), key != "devDependencies")


def _cargo(text: str) -> _Entries:
    document = tomllib.loads(text)
    for scope in (document, document.get("workspace", {}), *document.get("target", {}).values()):
        for key in ("dependencies", "build-dependencies", "dev-dependencies"):
            table = scope.get(key, {})
            named = {_crate(name, wanted): wanted for name, wanted in table.items()}
            yield from _table(named, key != "dev-dependencies")


def _crate(name: str, wanted: Any) -> str:
    return str(wanted.get("package", name)) if isinstance(wanted, dict) else name


_PARSERS: dict[str, tuple[str, Callable[[str], _Entries]]] = {
    "pyproject.toml": ("PyPI", _pyproject),
    "Pipfile": ("PyPI", _pipfile),
    "package.json": ("npm", _package_json),
    "Cargo.toml": ("crates.io", _cargo),
}
