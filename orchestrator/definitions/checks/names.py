"""Lints for the names and shortcuts of modes, and for hidden modes."""

import re
from collections.abc import Iterator

from orchestrator.definitions.catalog import RESERVED_SHORTCUTS, Catalog
from orchestrator.definitions.compile.modes import LoadedMode
from orchestrator.definitions.load.sources import Fragment
from orchestrator.definitions.problems import DefinitionError, Problem

_GENERIC = re.compile(
    r"(my|new|the)?[-_]?(mode|agent|assistant|audit|custom|default|design|dev|general|helper|main"
    r"|misc|new|perf|stuff|task|temp|test|tool|work)[-_]?\d*"
)
_OPAQUE = re.compile(r".{1,2}|[^aeiouy]{3,4}|.\d+")
# Files that hosts give the agent to read in every session.
_HOST_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")


def lint(mode: LoadedMode, catalog: Catalog) -> Iterator[Problem]:
    spec, location = mode.spec, mode.document.at("mode", "name")
    name = spec["name"]
    if _GENERIC.fullmatch(name.lower()):
        message = f"'{name}' could be anyone's mode; say what it is for, as in 'api-design'"
        yield location.problem("generic-name", message)
    elif name.isascii() and _OPAQUE.fullmatch(name.lower()):
        message = f"'{name}' tells an agent nothing; spell it out, and keep it as the shortcut"
        yield location.problem("opaque-name", message)
    yield from _shortcut_clash(mode, catalog)
    restricts = spec["default_action"] != "safe" or any(r["tier"] != "safe" for r in spec["rules"])
    if restricts and not spec["advertised"]:
        message = (
            "this mode restricts tools, and its refusals will puzzle people while it is hidden"
        )
        yield mode.document.at("mode", "advertised").problem("hidden-restricts", message)


def hidden_named(catalog: Catalog) -> Iterator[Problem]:
    """Warn where text that the agent always reads names a hidden mode."""
    hidden = [name for name, mode in catalog.modes().items() if not mode["advertised"]]
    sources = [mount.source for mount in catalog.baseline if mount.kind == "context"]
    sources += [catalog.discovery.source(catalog.root / name) for name in _HOST_INSTRUCTIONS]
    for source in filter(None, sources):
        try:
            # Search the rendered text, because a region or an overlay may remove the name from it.
            always_on = catalog.library.texts.adapted(source, None, [])
            whole = Fragment(source, source.text)
        except DefinitionError:
            continue
        for name in hidden:
            if word(name).search(always_on):
                match = word(name).search(whole.text)
                message = (
                    f"always-on text names the hidden mode '{name}'; advertise it, or drop this"
                )
                yield whole.at(match.start() if match else 0).problem("hidden-named", message)


def word(name: str) -> re.Pattern[str]:
    """A pattern that finds the name, except where it is part of a longer word."""
    return re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])", re.IGNORECASE)


def _shortcut_clash(mode: LoadedMode, catalog: Catalog) -> Iterator[Problem]:
    name, shortcut = mode.spec["name"], mode.spec["shortcut"]
    if shortcut is None or mode.document.source.built_in:
        return
    location = mode.document.at("mode", "shortcut")
    rivals = [n for n in catalog.claims.get(shortcut, []) if n != name]
    if shortcut in RESERVED_SHORTCUTS:
        message = f"'/{shortcut}' is a command already; choose another shortcut, or false"
        yield location.problem("shortcut-clash", message)
    elif rivals:
        message = (
            f"mode '{rivals[0]}' has the shortcut '{shortcut}' too, and "
            f"'{catalog.claims[shortcut][0]}' gets it; change one of them"
        )
        yield location.problem("shortcut-clash", message)
