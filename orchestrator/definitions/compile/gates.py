"""Merging a gate's settings from the config, the mode and the step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from orchestrator.definitions.compile.patterns import Use, WrittenPattern, listed
from orchestrator.definitions.fields import reads_as_false
from orchestrator.definitions.load.documents import Document, KeyPath
from orchestrator.definitions.load.models import ConfigGate, GateEntry, GateSettings, ListedGate
from orchestrator.definitions.load.validation import about_key, describe
from orchestrator.definitions.problems import Problem, hint, nearest
from orchestrator.journal.snapshot import GateSpec


class Kind(Protocol):
    """What definitions need to know of a kind of gate. `gates.protocol.Gate` declares it."""

    @property
    def options_model(self) -> type[BaseModel]: ...

    @property
    def needs_person(self) -> bool: ...

    @property
    def recheck(self) -> str: ...


Kinds = Mapping[str, Kind]
_PATTERN_OPTIONS: tuple[Use, ...] = ("exclude", "files", "paths")


@dataclass(frozen=True)
class MergedGate:
    """A gate's name, kind and options, merged from the layers that have been read so far."""

    name: str
    kind: str
    options: dict[str, Any] = field(default_factory=dict)
    recheck: bool | None = None
    skip: str | None = None
    entry_of: str | None = None

    def spec(self) -> GateSpec:
        spec = GateSpec(
            name=self.name,
            kind=self.kind,
            options=self.options,
            recheck=self.recheck,
            skip=self.skip,
        )
        if self.entry_of:
            spec["entry_of"] = self.entry_of
        return spec


def called(name: str, gates: Mapping[str, MergedGate]) -> list[MergedGate]:
    """The gate with this name, or each entry of the list with it."""
    return [gate for gate in gates.values() if name in (gate.name, gate.entry_of)]


@dataclass(frozen=True)
class _Layer:
    """A gate's settings as the config, a mode or a step gives them, and where they are written."""

    name: str
    settings: GateSettings
    document: Document
    path: KeyPath

    def problem(self, rule: str, message: str, *key: str) -> Problem:
        return self.document.key_at(*self.path, *key).problem(rule, message)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


class GateResolver:
    """Resolves a gate's name to a kind or to a gate of the config, and merges its settings."""

    def __init__(self, kinds: Kinds, root: Path) -> None:
        self.kinds = kinds
        self.root = root
        self.patterns: list[WrittenPattern] = []  # of every file that has been read so far
        self.configured: dict[str, MergedGate] = {}

    def configure(
        self,
        gates: Mapping[str, ConfigGate | list[ListedGate]],
        document: Document,
        problems: list[Problem],
    ) -> None:
        """A list becomes a gate for each entry, named `LIST.ENTRY`."""
        # Gates named after a kind come first, so that a gate which `uses` that kind inherits its
        # settings whatever the order in the file.
        for name in sorted(gates, key=lambda name: name not in self.kinds):
            written = gates[name]
            for index, settings in enumerate(written if isinstance(written, list) else [written]):
                layer = _Layer(name, settings, document, ("gates", name))
                if isinstance(settings, ListedGate):
                    layer = replace(layer, path=(*layer.path, index))
                    found = self._entry(layer, settings.name, problems)
                else:
                    found = self._merge(layer, [], problems)
                for gate in found:
                    if gate.name in self.configured:
                        message = f"gate '{gate.name}' is listed twice; give each its own 'name'"
                        problems.append(layer.problem("duplicate-key", message))
                    self.configured[gate.name] = replace(gate, skip=settings.skip)

    def _entry(self, layer: _Layer, name: str, problems: list[Problem]) -> list[MergedGate]:
        """An entry stands alone: it takes no options from the others."""
        kind = layer.settings.uses or (layer.name if layer.name in self.kinds else "command")
        if kind not in self.kinds:
            message = f"there is no kind of gate '{kind}'{hint(kind, self.kinds)}"
            problems.append(layer.problem("unknown-gate", message, "uses"))
            return []
        gate = MergedGate(f"{layer.name}.{name}", kind, entry_of=layer.name)
        return [self._with_settings(gate, layer, problems)]

    def extend(
        self,
        gates: Mapping[str, MergedGate],
        entries: Sequence[GateEntry],
        document: Document,
        path: KeyPath,
        problems: list[Problem],
    ) -> dict[str, MergedGate]:
        """`gates`, plus the entries of a `verify:` or `gates:` list. Equal names are merged."""
        merged, seen = dict(gates), set()
        for index, entry in enumerate(entries):
            layer = _Layer(entry.name or entry.uses or "", entry, document, (*path, index))
            earlier = called(layer.name, gates)
            if not layer.name:
                problems.append(layer.problem("invalid-value", "a gate needs 'name' or 'uses'"))
            elif layer.name in seen:
                message = f"gate '{layer.name}' is listed twice; give each its own 'name'"
                problems.append(layer.problem("duplicate-key", message))
            elif any(entry.uses not in (None, gate.kind, layer.name) for gate in earlier):
                message = f"the mode's gate '{layer.name}' cannot change kind; use another name"
                problems.append(layer.problem("invalid-value", message, "uses"))
            elif found := {gate.name: gate for gate in self._merge(layer, earlier, problems)}:
                replaced = {gate.name for gate in earlier} - found.keys()
                merged = {name: g for name, g in merged.items() if name not in replaced} | found
            seen.add(layer.name)
        return merged

    def _merge(
        self, layer: _Layer, earlier: list[MergedGate], problems: list[Problem]
    ) -> list[MergedGate]:
        """Settings for a list go to each entry. A command of their own takes the list's place."""
        bases = earlier or self._bases(layer)
        if not bases:
            uses = layer.settings.uses
            known = {*self.kinds, *self.configured}
            name = uses or layer.name
            help_ = (
                hint(name, known) if uses or nearest(name, known) else "; give it a 'run:' command"
            )
            message = f"there is no gate '{name}'{help_}"
            problems.append(layer.problem("unknown-gate", message, "uses"))
            return []
        if bases[0].entry_of == layer.name and "run" in (layer.settings.model_extra or {}):
            bases = [
                MergedGate(layer.name, layer.name if layer.name in self.kinds else bases[0].kind)
            ]
        return [self._with_settings(base, layer, problems) for base in bases]

    def _with_settings(
        self, base: MergedGate, layer: _Layer, problems: list[Problem]
    ) -> MergedGate:
        recheck = layer.settings.recheck
        gate = replace(
            base,
            options=base.options | (layer.settings.model_extra or {}),
            recheck=base.recheck if recheck is None else recheck,
        )
        problems += self._check_options(gate, layer)
        return gate

    def _bases(self, layer: _Layer) -> list[MergedGate]:
        """The gates that a layer's settings are merged into. None, if the gate is unknown."""
        name, uses = layer.name, layer.settings.uses
        own = called(name, self.configured)
        if own and all(uses in (None, name, gate.kind) for gate in own):
            return own
        if uses in self.configured:
            return [replace(self.configured[uses], name=name, skip=None, entry_of=None)]
        if uses and (entries := called(uses, self.configured)):
            return [
                replace(gate, name=name + gate.name.removeprefix(uses), skip=None, entry_of=name)
                for gate in entries
            ]
        if (uses or name) in self.kinds:
            return [MergedGate(name, uses or name)]
        runs = uses is None and "run" in (layer.settings.model_extra or {})
        return [MergedGate(name, "command")] if runs else []

    def _check_options(self, gate: MergedGate, layer: _Layer) -> list[Problem]:
        own = layer.settings.model_extra or {}
        if not own and layer.document.source.built_in:
            return []  # looking a kind up would import it, which most commands avoid
        model = self.kinds[gate.kind].options_model
        try:
            model.model_validate(gate.options)
        except ValidationError as failure:
            found = failure.errors()
        else:
            # Another package's kind may give these options another meaning.
            return self._slips(gate, layer) if model.__module__.startswith("orchestrator.") else []
        problems = []
        for error in found:
            key = error["loc"][0] if error["loc"] else None
            if key in gate.options and key not in own:
                continue  # the layer that set this option has reported it
            rule, message = describe(model, error)
            if key == "skip" and reads_as_false(own.get("skip")):
                message = "'skip' has no place here; remove it, and the gate runs"
            elif key == "skip":
                message = (
                    "to drop a gate, name it under the step's 'skip:', or skip it in the config"
                )
            location = layer.document.key_at if about_key(error) else layer.document.at
            problem = location(*layer.path, *error["loc"]).problem
            problems.append(problem(rule, f"gate '{gate.name}': {message}"))
        return problems

    def _slips(self, gate: MergedGate, layer: _Layer) -> list[Problem]:
        """What is amiss in options that have the right form."""
        own, document = layer.settings.model_extra or {}, layer.document
        problems = []
        for use in _PATTERN_OPTIONS:
            for pattern in listed(document, (*layer.path, use), _as_list(own.get(use)), use):
                self.patterns.append(pattern)
                problems += pattern.problems(self.root)
        if own.get("files") == []:
            message = f"gate '{gate.name}' is given no files; list some, or remove the key"
            problems.append(layer.problem("unmatched-pattern", message, "files"))
        for key in ("run", "report"):
            # `false` is a real command, which fails.
            if own.get(key) not in (None, "false") and reads_as_false(own[key]):
                message = f"'{key}: {own[key]}' turns nothing off; remove it, or skip the gate"
                problems.append(document.at(*layer.path, key).problem("quoted-false", message))
        return problems
