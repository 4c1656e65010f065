"""How the rules in force differ between two catalogs of one project.

It compares what is compiled, so it sees through `extends`, the config and shadowing.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from orchestrator.definitions.catalog import Catalog
from orchestrator.journal.snapshot import GateSpec, ModeSpec, WorkflowSpec

Facts = dict[str, Any]
_ORDER = "order of gates"


class Difference(NamedTuple):
    definition: str  # such as "mode code"
    what: str  # such as "tool git.push", or "" if the whole definition comes or goes
    before: str | None
    after: str | None


class _Prose(str):
    """Too long to show, so only the fact of a change is given."""


def differences(old: Catalog, new: Catalog) -> Iterator[Difference]:
    before, after = _definitions(old), _definitions(new)
    for name in sorted(before.keys() | after.keys()):
        if name not in after:
            yield Difference(name, "", before[name]["source"], None)
        elif name not in before:
            yield Difference(name, "", None, after[name].pop("source"))
            yield from _compare(name, {}, after[name])
        else:
            yield from _compare(name, before[name], after[name])


def _compare(name: str, before: Facts, after: Facts) -> Iterator[Difference]:
    for what in {**before, **after}:
        old, new = before.get(what), after.get(what)
        parent = what.rpartition(", ")[0]
        if what.endswith(_ORDER):  # a gate that comes or goes has its own line
            old, new = ([g for g in a or () if g in (b or ())] for a, b in ((old, new), (new, old)))
        if old != new and (parent in after or not parent):
            if isinstance(old, _Prose) and isinstance(new, _Prose):
                yield Difference(name, what, "some text", "other text")
            else:
                yield Difference(name, what, _shown(old), _shown(new))


def _shown(value: Any) -> str | None:
    if isinstance(value, _Prose):
        return "some text"
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _definitions(catalog: Catalog) -> dict[str, Facts]:
    found = {f"workflow {name}": _workflow(spec) for name, spec in catalog.workflows().items()}
    for name, mode in catalog.sound_modes.items():
        mounts = [*catalog.baseline, *mode.mounts]
        found[f"mode {name}"] = _mode(mode.spec) | {
            f"{mount.kind} {mount.name}": _Prose(catalog.library.text(mount, name, mounts, []))
            for mount in mounts
        }
    return found


def _mode(mode: ModeSpec) -> Facts:
    tiers: dict[str, set[str]] = {}
    for rule in mode["rules"]:
        entry = f"{rule['name']}({rule['scope']})" if rule["scope"] else rule["name"]
        tiers.setdefault(entry, set()).add(rule["tier"])
    edges = mode["allowed_transitions"]
    return {
        **{f"tool {entry}": " and ".join(sorted(each)) for entry, each in tiers.items()},
        **_plain(mode, "rules", "gates", "body", "mounts"),
        "allowed_transitions": "any" if edges is None else sorted(edges),
        **_gates(mode["gates"], ""),
        "guidance": _Prose(mode["body"]),
    }


def _workflow(workflow: WorkflowSpec) -> Facts:
    facts = _plain(workflow, "steps", "unit_groups")
    for name, step in workflow["steps"].items():
        facts[f"step {name}"] = f"in mode {step['mode']}" if step["mode"] else "a command"
        keys = _plain(step, "mode", "gates", "prompt") | {"each_unit": step["each_unit"] or None}
        keys |= {"prompt": _Prose(step["prompt"])} if "prompt" in step else {}
        facts |= {f"step {name}, {key}": value for key, value in keys.items()}
        facts |= _gates(step["gates"], f"step {name}, ")
    return facts


def _gates(gates: Sequence[GateSpec], prefix: str) -> Facts:
    facts: Facts = {}
    for gate in gates:
        name, skip = f"{prefix}gate {gate['name']}", gate["skip"]
        facts[name] = f"skipped ({skip})" if skip else f"runs as {gate['kind']}"
        options = {} if skip else {**gate["options"], "recheck": gate["recheck"]}
        facts |= {f"{name}, {key}": value for key, value in options.items()}
    facts[prefix + _ORDER] = [gate["name"] for gate in gates]
    return facts


def _plain(spec: Mapping[str, Any], *apart: str) -> Facts:
    """Every other key, so that one which is added later is compared too."""
    left_out = ("name", "description", *apart)
    return {key: value for key, value in spec.items() if key not in left_out and value != []}
