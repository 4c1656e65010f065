"""The kinds of gate: the built-in ones, and those that other packages add."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import ValidationError

from orchestrator.gates.protocol import CannotCheck, Gate
from orchestrator.journal.snapshot import GateSpec

ENTRY_POINT_GROUP = "modegate.gates"
# Each built-in kind's module, in `orchestrator.gates.kinds`.
BUILT_IN = {
    "approval": "approval",
    "citations": "citations.gate",
    "command": "command",
    "coverage": "coverage.gate",
    "dependencies": "dependencies.gate",
    "lint": "lint.gate",
    "plan": "plan",
    "reproduction": "reproduction.gate",
    "sast": "sast",
    "scope": "scope",
    "seal": "seal",
    "secrets": "secrets.gate",
    "tests": "tests.gate",
    "unchanged": "unchanged",
    "verdict": "verdict",
}


def kinds() -> Mapping[str, type[Gate[Any]]]:
    """Every kind by name. One is imported only when it is looked up."""
    return _Kinds()


@cache
def kind(name: str) -> type[Gate[Any]]:
    if name in BUILT_IN:
        module = import_module(f"orchestrator.gates.kinds.{BUILT_IN[name]}")
        built_in: type[Gate[Any]] = getattr(module, f"{name.capitalize()}Gate")
        return built_in
    entry = _added().get(name)
    if entry is None:
        raise CannotCheck(f"there is no gate kind '{name}'; install the package that provides it")
    try:
        loaded = entry.load()
    except Exception as error:
        raise CannotCheck(
            f"gate kind '{name}' ({entry.value}) could not be loaded: {error}; "
            "reinstall or remove its package"
        ) from error
    if not (isinstance(loaded, type) and issubclass(loaded, Gate)):
        raise CannotCheck(f"gate kind '{name}' ({entry.value}) must be a subclass of Gate")
    return loaded


def declared(spec: GateSpec) -> type[Gate[Any]]:
    """The class of a gate's kind, to read its declarations. A broken kind gets the defaults.

    So it is still checked wherever a gate can be, and building it then reports the cause.
    """
    try:
        return kind(spec["kind"])
    except CannotCheck:
        return Gate


def can(spec: GateSpec, ability: type) -> bool:
    """Whether the gate's kind has `ability`, which is a class from `gates.abilities`."""
    return issubclass(declared(spec), ability)


def recheck_of(spec: GateSpec) -> str:
    """The kind's `recheck`, unless the definitions turn it off or on."""
    own = declared(spec).recheck
    if spec["recheck"] is False:
        return "never"
    return "again" if spec["recheck"] and own == "never" else own


def edit_check(*, writing: bool) -> GateSpec:
    """The gate that holds a step to its mode's own scopes, if the step has none that does."""
    name, options = ("scope", {"plan": False}) if writing else ("unchanged", {})
    return GateSpec(name=name, kind=name, options=options, recheck=None, skip=None)


def build(spec: GateSpec) -> Gate[Any]:
    gate = kind(spec["kind"])
    try:
        return gate(spec["name"], gate.options_model.model_validate(spec["options"]))
    except ValidationError as error:
        causes = (
            f"{'.'.join(map(str, e['loc']))}: {e['msg'].removeprefix('Value error, ')}"
            for e in error.errors()
        )
        raise CannotCheck(
            f"gate '{spec['name']}' has options that its kind refuses ({'; '.join(causes)}); "
            "run `modegate check`"
        ) from error


@cache
def _added() -> dict[str, EntryPoint]:
    found = entry_points(group=ENTRY_POINT_GROUP)
    return {entry.name: entry for entry in found if entry.name not in BUILT_IN}


class _Kinds(Mapping[str, type[Gate[Any]]]):
    def __getitem__(self, name: str) -> type[Gate[Any]]:
        if name not in self:
            raise KeyError(name)
        return kind(name)

    def __contains__(self, name: object) -> bool:
        return name in BUILT_IN or name in _added()

    def __iter__(self) -> Iterator[str]:
        return iter((*BUILT_IN, *_added()))

    def __len__(self) -> int:
        return len(BUILT_IN) + len(_added())
