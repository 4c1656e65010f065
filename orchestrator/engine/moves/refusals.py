"""Why the machine refused a move, in words that an agent can act on. Nothing is decided here."""

from difflib import get_close_matches
from typing import Any

from orchestrator.engine.run.move_table import CLEAR, START, Intent, has_edge
from orchestrator.engine.run.offers import MAX_OFFERED, way_on
from orchestrator.engine.run.progress import Progress
from orchestrator.errors import Refused


class MoveDenied(Refused):
    """`code` is one of the mode tool's error codes, and `extra` goes with it."""

    def __init__(self, code: str, message: str, **extra: Any) -> None:
        super().__init__(message)
        self.code = code
        self.cause = message.partition(". ")[0]  # without the advice
        self.extra = extra


def explain(run: Progress, intent: Intent) -> MoveDenied:
    if intent.source is None:
        return MoveDenied("step_not_ready", f"Step {intent.step} is not ready to be opened.")
    if intent.source not in (run.place, *run.open):
        return MoveDenied("step_not_ready", f"Step {intent.source} is not open.")
    if intent.verb == CLEAR:
        return _denied(run, "clear_denied", _why_not_cleared(run))
    if run.in_detour and intent.verb == START:
        return _denied(run, "transition_denied", "This is a detour.")
    if run.in_detour:
        message = f"{run.mode_name()} is a detour from {run.step}, and leads only back there."
        return MoveDenied("transition_denied", message, allowed_transitions=[run.step])
    known = intent.mode or intent.step
    return why_not_entered(run, intent) if known else _unknown_name(run, intent.name or "")


def why_not_entered(run: Progress, intent: Intent) -> MoveDenied:
    step, mode = intent.step, run.mode()
    if step == run.place:
        return _denied(run, "transition_denied", f"The run is already in step {step}.")
    if mode and intent.mode and not has_edge(run, run.place, intent.verb, intent.mode):
        cause = f"{mode['name']} mode has no transition to {intent.mode}."
        allowed = mode["allowed_transitions"]
        return _denied(run, "transition_denied", cause, allowed_transitions=allowed)
    if step in run.flow.after_seal and not run.flow.sealed_tree:
        return _denied(run, "step_not_ready", f"Step {step} comes after the seal.")
    if step in run.done and run.is_command(step):
        cause = f"Step {step} has run. It runs again only if a step before it is reworked."
        return _denied(run, "transition_denied", cause)
    if step and (needs := run.unfinished_needs(step, leaving=run.place)):
        cause = f"Step {step} needs {_listed(needs)} to finish first."
        return _denied(run, "step_not_ready", cause, needs=needs)
    if run.workflow and not step:
        cause = f"{intent.mode} is no step of this workflow, nor a detour."
    else:
        cause = f"No move leads from here to {intent.name}."
    return _denied(run, "transition_denied", cause)


def _why_not_cleared(run: Progress) -> str:
    if run.in_detour:
        return "This is a detour."
    if not run.workflow:
        return "No move leads out of this mode."
    left = [step for step in run.workflow["order"] if step not in run.done and step != run.place]
    return f"Workflow {run.workflow['name']} has unfinished steps: {_listed(left)}."


def _unknown_name(run: Progress, name: str) -> MoveDenied:
    if steps := run.steps_in(name):
        cause = f"Several steps use {name} mode: {_listed(steps)}. Name the step."
        return _denied(run, "transition_denied", cause)
    modes = sorted(key for key, mode in run.snapshot["modes"].items() if mode["advertised"])
    near = get_close_matches(name, [*modes, *run.steps], n=1)
    hint = f" Did you mean '{near[0]}'?" if near else ""
    cause = f"This run has no mode or step '{name[:100]}'.{hint}"
    return _denied(run, "mode_not_found", cause, available_modes=modes)


def _denied(run: Progress, code: str, cause: str, **extra: Any) -> MoveDenied:
    return MoveDenied(code, f"{cause} {way_on(run)}", **extra)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MAX_OFFERED])
