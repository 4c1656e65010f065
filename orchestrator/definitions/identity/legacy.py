"""The digest in the seals of 0.1.0, and of the runs that it left open.

That release digested its compiled snapshot. The tables here are its keys and its defaults, and
never change. If the snapshot changes shape, map the new shape back to them.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from orchestrator.definitions.identity.written import NOT_RULES, FileKind
from orchestrator.journal.chain import digest
from orchestrator.journal.snapshot import Snapshot

EDITION = 1  # the edition that holds the built-in modes and workflows of 0.1.0

# For each part of a snapshot: the keys that were digested, and the defaults of those that had one.
_WORKFLOW = ("name", "order"), {"max_rework": 3, "require": []}
_STEP = ("mode", "gates"), {"needs": [], "each_unit": False}
_MODE: tuple[tuple[str, ...], dict[str, Any]] = (
    ("name", "rules", "gates"),
    {
        "default_action": "block",
        "allowed_transitions": None,
        "allow_clear": True,
        "gate_policy": None,
        "detours": [],
        "delegates": {},
    },
)
_CONFIG: tuple[tuple[str, ...], dict[str, Any]] = (
    ("gates", "protect"),
    {"gate_policy": None, "commands": {}, "tools": {}, "secrets": [], "sandbox": False},
)
_GATE = ("name", "kind", "options", "recheck", "skip")

# The rules that an author could write, by where they stand. A gate's options are not listed.
_KEYS: dict[FileKind, dict[str, str]] = {
    "config": {
        "": "gate_policy gates commands tools protect secrets bundles sandbox",
        "gates.*.": "uses recheck skip",
    },
    "workflow": {
        "": "max_rework require steps",
        "steps.*.": "mode needs gates skip each_unit",
        "steps.*.gates.*.": "name uses recheck",
    },
    "mode": {
        "mode.": "tools default_action allowed_transitions allow_clear gate_policy verify detours "
        "delegates",
        "mode.tools.": "safe warn confirm block default_action",
        "mode.verify.*.": "name uses recheck",
    },
}


def snapshot_digest(snapshot: Snapshot) -> str:
    """The digest of a snapshot that 0.1.0 compiled."""
    return _digest(snapshot, None, None, {})


def recomputed_digest(
    snapshot: Snapshot, config: BaseModel, workflow: BaseModel, modes: Mapping[str, BaseModel]
) -> str | None:
    """The digest that 0.1.0 would give to the files from which this snapshot was compiled.

    The models say which keys were written. None if one of them is a rule that 0.1.0 lacked.
    """
    files: list[tuple[FileKind, BaseModel, str]] = [
        ("config", config, ""),
        ("workflow", workflow, ""),
    ]
    files += [("mode", mode, "mode.") for mode in modes.values()]
    if any(any(_new_rules(*file)) for file in files):
        return None
    return _digest(snapshot, config, workflow, modes)


def _new_rules(kind: FileKind, value: Any, prefix: str) -> Iterator[str]:
    if isinstance(value, BaseModel):
        for key in value.model_fields_set - set(value.model_extra or ()):
            if prefix + key in NOT_RULES[kind]:
                continue
            if key not in _KEYS[kind].get(prefix, "").split():
                yield prefix + key
            yield from _new_rules(kind, getattr(value, key), f"{prefix}{key}.")
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _new_rules(kind, item, f"{prefix}*.")


def _digest(
    snapshot: Snapshot,
    config: BaseModel | None,
    workflow: BaseModel | None,
    modes: Mapping[str, BaseModel],
) -> str:
    spec = snapshot["workflow"]
    steps = getattr(workflow, "steps", {})
    return digest(
        {
            "workflow": _part(spec, workflow, *_WORKFLOW) if spec else {},
            "steps": {
                name: _part(step, steps.get(name), *_STEP)
                for name, step in (spec["steps"] if spec else {}).items()
            },
            "modes": {
                name: _part(mode, modes.get(name), *_MODE)
                for name, mode in snapshot["modes"].items()
            },
            "config": _part(snapshot["config"], config, *_CONFIG),
        }
    )


def _part(
    spec: Mapping[str, Any],
    model: BaseModel | None,
    keys: tuple[str, ...],
    defaults: Mapping[str, Any],
) -> dict[str, Any]:
    part = {key: spec[key] for key in (*keys, *defaults)}
    if model:
        part |= {key: old for key, old in defaults.items() if key not in model.model_fields_set}
    if "rules" in part:
        part["rules"] = sorted([r["tier"], r["name"], r["scope"] or ""] for r in part["rules"])
    if isinstance(gates := part.get("gates"), dict):
        part["gates"] = {name: _gate(gate) for name, gate in gates.items()}
    elif gates is not None:
        part["gates"] = [_gate(gate) for gate in gates]
    return part


def _gate(spec: Mapping[str, Any]) -> dict[str, Any]:
    return {key: spec[key] for key in _GATE}
