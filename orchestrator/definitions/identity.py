"""A digest of the rules in a snapshot, by which a seal names the workflow that it ran under."""

from collections.abc import Mapping
from typing import Any

from orchestrator.journal.chain import digest
from orchestrator.policy.snapshot import ModeSpec, Snapshot

# Wording, where a file was found and which agent does the work change nothing that is enforced.
_WORDING = ("source", "description", "body", "shortcut", "advertised", "mounts", "preload")
_STAFFING = ("agent", "model", "attempts", "timeout")


def workflow_digest(snapshot: Snapshot) -> str:
    """Equal wherever the steps, gates, commands and mode policies are, on any machine."""
    workflow = snapshot["workflow"]
    steps = workflow["steps"] if workflow else {}
    return digest(
        {
            "workflow": _without(workflow or {}, *_WORDING, "steps"),
            "steps": {name: _without(step, *_STAFFING) for name, step in steps.items()},
            "modes": {name: _policy(mode) for name, mode in snapshot["modes"].items()},
            "config": _without(snapshot["config"], "mounts", "default_workflow"),
        }
    )


def _policy(mode: ModeSpec) -> dict[str, Any]:
    rules = sorted([rule["tier"], rule["name"], rule["scope"] or ""] for rule in mode["rules"])
    return _without(mode, *_WORDING) | {"rules": rules}


def _without(mapping: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}
