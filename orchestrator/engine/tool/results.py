"""The JSON that the mode tool returns. It keeps Amplifier's shapes."""

from typing import Any

from orchestrator.engine.moves.outcome import Outcome
from orchestrator.journal.snapshot import ModeSpec

Json = dict[str, Any]


def success(output: Json) -> Json:
    return {"success": True, "output": output, "error": None}


def error(code: str, message: str, output: Json | None = None, **extra: Any) -> Json:
    problem = {"code": code, "message": message, **extra}
    return {"success": False, "output": output or {}, "error": problem}


def gate_results(outcome: Outcome) -> Json:
    """Each gate's result. A failure's details are in the message, and are not said twice."""
    keys = ("step", "gate", "status", "summary")
    reports = [{key: check.report[key] for key in keys} for check in outcome.checks]
    notes = {"notes": list(outcome.notes)} if outcome.notes and outcome.ok else {}
    return ({"gates": reports} if reports else {}) | notes


def refusal(outcome: Outcome, name: str | None = None) -> Json:
    gated = {"status": "denied", "user_instruction": outcome.message}
    gated |= {"denied_mode": name} if name else {}
    if outcome.code == "warned":
        return {"success": False, "output": gated, "error": None}
    output = gate_results(outcome) | (
        {"status": "denied"} if outcome.code == "approval_required" else {}
    )
    return error(outcome.code or "", outcome.text, output, **outcome.extra)


def tiers(mode: ModeSpec) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {"safe": [], "warn": [], "confirm": [], "block": []}
    for rule in mode["rules"]:
        entries[rule["tier"]].append(rule["name"] + (f"({rule['scope']})" if rule["scope"] else ""))
    return entries


def default_action(mode: ModeSpec) -> str:
    return "allow" if mode["default_action"] == "safe" else mode["default_action"]
