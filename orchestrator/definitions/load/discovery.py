"""Where definitions are looked for, and which file a name or a mention stands for."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orchestrator.definitions.load.bundle_cache import is_cached
from orchestrator.definitions.load.sources import BUILT_IN, Location, Source
from orchestrator.policy.paths import inside

MENTION = re.compile(r"@(\w[\w.-]*):(\S.*)")
SHARED = ("agents", "skills", "context")
FOLDERS = ("modes", "workflows", *SHARED, "overlays")
RESERVED_NAMESPACES = ("project", "user", "modegate")

_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel carries the built-ins inside the package; a checkout has them at its root.
BUILT_INS = _PACKAGE / "builtin" if (_PACKAGE / "builtin").is_dir() else _PACKAGE.parent
_SUFFIXES = {"modes": (".md",), "overlays": (".md",), "workflows": (".yaml", ".yml")}


@dataclass(frozen=True)
class Layer:
    """A folder of definitions. Mentions in its namespace stay inside `base`."""

    namespace: str
    base: Path
    label: str
    folders: dict[str, Path]


def _layer(namespace: str, base: Path, label: str, *folders: str) -> Layer:
    return Layer(namespace, base, label, {name: base / name for name in folders or _SUFFIXES})


class Discovery:
    """The layers of one project, the first to have a name winning."""

    def __init__(
        self,
        root: Path,
        bundles: Mapping[str, Path],
        extra: Sequence[Path] = (),
        edition: Path | None = None,
    ) -> None:
        """`extra` files, which are being checked, come before all others.

        The modes and workflows of an `edition` come just before the built-in ones.
        """
        self.root = root
        home = Path.home()
        built_in = {name: BUILT_INS / name for name in ("modes", "workflows")}
        shared = [_layer(name, folder, f"@{name}:") for name, folder in bundles.items()]
        self.layers = [
            _layer("project", root / ".modegate", ".modegate/"),
            _layer("project", root / ".amplifier", ".amplifier/", "modes"),
            # What the project pins is the same for everyone, so no personal file may hide it.
            *(layer for layer in shared if is_cached(layer.base)),
            _layer("user", home / ".modegate", "~/.modegate/"),
            _layer("user", home / ".amplifier", "~/.amplifier/", "modes"),
            *(layer for layer in shared if not is_cached(layer.base)),
            Layer("modegate", built_in["modes"], f"{BUILT_IN}modes/", built_in),
        ]
        if edition:
            self.layers.insert(-1, _layer("modegate", edition, BUILT_IN, "modes", "workflows"))
            # An edition's modes have no text for an overlay to change.
            for layer in self.layers:
                layer.folders.pop("overlays", None)
        self.extra = extra
        self._sources: dict[Path, Source] = {}
        self._real_folder = cache(os.path.realpath)  # a file can hold thousands of mentions

    def files(self, folder: str) -> list[Source]:
        """Every file of a kind, shadowed ones too, in order of precedence."""
        paths = [path for path in self.extra if folder_of(path) == folder]
        for layer in self.layers:
            if folder in layer.folders:
                paths += definitions_in(layer.folders[folder], folder)
        return [self.source(path) for path in dict.fromkeys(paths)]

    def winners(self, folder: str) -> dict[str, Source]:
        """Each name's file, whether or not it loads: a broken file hides what it shadows."""
        found: dict[str, Source] = {}
        for source in self.files(folder):
            found.setdefault(source.path.stem, source)
        return dict(sorted(found.items()))

    def source(self, path: Path) -> Source:
        if path not in self._sources:
            label = self._label(path)
            is_editable = label.startswith("@") and not is_cached(path)
            shown = os.path.relpath(path, self.root) if is_editable else label
            self._sources[path] = Source(path, label, shown)
        return self._sources[path]

    def locate(
        self, reference: str, location: Location, forms: Sequence[str] = ("{}",)
    ) -> Path | None:
        """The first of `forms` to exist, for `@namespace:path` or a path in any layer."""
        mention = MENTION.fullmatch(reference)
        relative = mention[2].strip() if mention else reference
        escapes = ".." in re.split(r"[/\\]", relative) or relative.startswith(("/", "~"))
        for base in () if escapes or "\0" in relative else self._bases(mention, location.source):
            for form in forms:
                path = base / form.format(relative)
                if not inside(self._real_folder(str(base)), self._real(str(path))):
                    escapes = True
                elif os.path.isfile(path):
                    return path
        if escapes:
            message = f"'{reference}' leads out of its bundle; move the file into the bundle"
            raise location.failure("escaping-mention", message)
        return None

    def skills_in(self, reference: str) -> list[str]:
        """The skills in a folder that a mention names. `locate` still has to admit each."""
        mention = MENTION.fullmatch(reference)
        if mention is None:
            return []
        folders = [x.base / mention[2] for x in self.layers if x.namespace == mention[1]]
        skills = (file for f in folders if os.path.isdir(f) for file in f.glob("*/SKILL.md"))
        return sorted({file.parent.name for file in skills})

    def _real(self, path: str) -> str:
        if os.path.islink(path):
            return os.path.realpath(path)
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)

    def _bases(self, mention: re.Match[str] | None, origin: Source) -> Iterator[Path]:
        if mention is None and origin.path.parent.name == "modes":
            yield from (x.base for x in self.layers if origin.path.parent == x.folders["modes"])
        for layer in self.layers:
            if mention is None or layer.namespace == mention[1]:
                yield layer.base

    def _label(self, path: Path) -> str:
        for name in ("modes", "workflows"):
            if path.is_relative_to(BUILT_INS / name):
                return BUILT_IN + path.relative_to(BUILT_INS).as_posix()
        for layer in self.layers:
            if path.is_relative_to(layer.base):
                return layer.label + path.relative_to(layer.base).as_posix()
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


def folder_of(path: Path) -> str:
    """The kind of definition that a file holds, going by its place and its name."""
    if path.parent.name in (*SHARED, "overlays", "scenarios") or path.name == "SKILL.md":
        return path.parent.name
    if path.suffix.lower() == ".md":
        return "modes"
    is_config = path.parent.name != "workflows" and path.name.lower().startswith("config")
    return "config" if is_config else "workflows"


def definitions_in(folder: Path, kind: str) -> list[Path]:
    """A folder's files of one kind. Its README and editors' hidden files are not among them."""
    return [
        path
        for path in (sorted(folder.iterdir()) if os.path.isdir(folder) else ())
        if path.suffix.lower() in _SUFFIXES[kind]
        and not (path.name.startswith(".") or path.stem.lower() == "readme")
    ]
