"""A digest of the rules in one file, as its author wrote them.

It is taken from the YAML, before any model reads it. Released seals hold these digests, so what
this module makes of a file that is valid today must never change.
"""

from typing import Any, Literal

from orchestrator.definitions.load.documents import Document
from orchestrator.journal.chain import digest

FileKind = Literal["config", "workflow", "mode"]

# Wording, and which agent does the work. Every other key is a rule. Add a key here only in the
# change that introduces it: adding an existing one would fail the seals of those who use it.
NOT_RULES: dict[FileKind, frozenset[str]] = {
    "config": frozenset(
        {"version", "default_workflow", "baseline", "max_paired_regions", "notify", "store"}
    ),
    "workflow": frozenset({"name", "description", "max_cost", "max_tokens"})
    | {f"steps.*.{key}" for key in ("parallel", "max_cost", "max_tokens")}
    | {f"steps.*.{key}" for key in ("agent", "model", "attempts", "timeout", "prompt")},
    "mode": frozenset(
        f"mode.{key}"
        for key in (
            "name",
            "description",
            "shortcut",
            "advertised",
            "contributes",
            "on_activation_load_skills",
        )
    ),
}


def file_digest(kind: FileKind, document: Document) -> str:
    """Digest a file's rules. Comments, layout, line endings and the order of keys do not count."""
    rules = rules_of(kind, document)
    if kind == "workflow":
        # The order of steps breaks ties between them.
        rules["steps"] = list(rules.get("steps", {}).items())
    # A mode may give a key twice, and the stricter value counts.
    repeated = [
        [path, value]
        for path, value in document.replaced
        if ".".join(map(str, path[:2])) not in NOT_RULES[kind]
    ]
    return digest([rules, repeated])


def rules_of(kind: FileKind, document: Document) -> dict[str, Any]:
    """The data of a valid file, without the keys that are not rules."""
    rules: dict[str, Any] = _without(document.data or {}, [p.split(".") for p in NOT_RULES[kind]])
    if kind == "workflow" and "steps" in rules:
        rules["steps"] = {name: step or {} for name, step in rules["steps"].items()}
    if kind == "mode" and isinstance(tools := rules["mode"].get("tools"), dict):
        rules["mode"]["tools"] = {
            tier: sorted(entries, key=str) if isinstance(entries, list) else entries
            for tier, entries in tools.items()
        }
    return rules


def _without(data: Any, paths: list[list[str]]) -> Any:
    if not isinstance(data, dict) or not paths:
        return data
    kept = {}
    for key, value in data.items():
        below = [path[1:] for path in paths if path[0] in (key, "*")]
        if [] not in below:
            kept[key] = _without(value, below)
    return kept
