"""What a request to move means, and whether the edges allow it (G2). No gate runs here.

| kind | from -> to | gates |
|---|---|---|
| ahead | a step -> one that is ready; a bare mode -> the next | the source's |
| rework | a step -> an earlier one, which reopens with all that follows it | none |
| detour, return | a place -> `PLACE/MODE`, and back | on return, the detour's after any change |
| finish | the last open step -> closed | the source's, then all steps' again |
| leave | a bare mode -> closed | the source's |
| reopen | the engine sends a finishing run back to a stale review | none |
| enter, complete | the driver opens a ready step, and closes it | on complete, the step's |
"""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import networkx as nx

from orchestrator.engine.run.briefing import finishes, has_edge, next_moves, unfinished_needs
from orchestrator.engine.run.state import Run
from orchestrator.errors import Refused

GATED = ("ahead", "return", "finish", "leave", "complete")


class MoveDenied(Refused):
    """`code` is one of the mode tool's error codes, and `extra` goes with it."""

    def __init__(self, code: str, message: str, **extra: Any) -> None:
        super().__init__(message)
        self.code = code
        self.extra = extra


@dataclass(frozen=True)
class Move:
    kind: str
    source: str | None
    target: str | None
    mode: str | None = None  # the mode that it leads into
    reopened: tuple[str, ...] = ()
    driven: bool = False  # the driver's rework, which goes by the workflow and not by mode edges


@lru_cache(maxsize=4)
def step_graph(run: Run) -> "nx.DiGraph[str]":
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(run.steps)
    graph.add_edges_from((need, name) for name, step in run.steps.items() for need in step["needs"])
    return graph


def ready_steps(run: Run) -> list[str]:
    """The unfinished steps whose needs are all finished, in the workflow's order."""
    order = run.workflow["order"] if run.workflow else []
    return [step for step in order if step not in run.done and not unfinished_needs(run, step)]


def to(run: Run, name: str) -> Move:
    """The move that `mode(set, name)` asks for."""
    if run.in_detour:
        return _return(run, name)
    mode, step = run.mode(), _step_named(run, name)
    target_mode = run.steps[step]["mode"] if step else name
    if target_mode not in run.snapshot["modes"]:
        raise not_found(run, name)
    if step == run.place and step not in run.done:
        raise MoveDenied("transition_denied", f"The run is already in step {step}. {options(run)}")
    require_edge(run, target_mode)
    detour = Move("detour", run.place, f"{run.place}/{target_mode}", target_mode)
    is_detour = mode is not None and target_mode in mode["detours"]
    if run.workflow is None:
        if name in run.path[:-1]:
            return Move("rework", run.place, name, name)
        return detour if is_detour else Move("ahead", run.place, name, name)
    if step is None:
        if is_detour:
            return detour
        raise no_step(run, name)
    if step in run.done:
        return back(run, step, run.place)
    if needs := unfinished_needs(run, step, besides=run.place):
        if is_detour:
            return detour
        message = f"Step {step} needs {', '.join(needs[:12])} to finish first. {options(run)}"
        raise MoveDenied("step_not_ready", message, needs=needs)
    return Move("ahead", run.place, step, target_mode)


def out(run: Run) -> Move:
    """The move that `mode(clear)` asks for."""
    if finishes(run, run.place):
        return Move("finish", run.place, None)
    if run.in_detour:
        raise MoveDenied("clear_denied", f"This is a detour. {options(run)}")
    if run.workflow:
        left = [
            step for step in run.workflow["order"] if step not in run.done and step != run.place
        ]
        message = f"Workflow {run.workflow['name']} has unfinished steps: {', '.join(left[:12])}."
        raise MoveDenied("clear_denied", f"{message} {options(run)}")
    return Move("leave", run.place, None)


def back(run: Run, step: str, source: str, kind: str = "rework", *, driven: bool = False) -> Move:
    following = nx.descendants(step_graph(run), step) | {step}
    reopened = tuple(name for name in (*run.done, *run.open) if name in following)
    return Move(kind, source, step, run.steps[step]["mode"], reopened, driven)


def enter(run: Run, step: str) -> Move:
    if step in run.done or step in run.open or unfinished_needs(run, step):
        raise MoveDenied("step_not_ready", f"Step {step} is not ready to be opened.")
    return Move("enter", None, step, run.steps[step]["mode"])


def complete(run: Run, step: str) -> Move:
    """Closes one of the driver's steps. The last one finishes the run."""
    if step not in run.open:
        raise MoveDenied("step_not_ready", f"Step {step} is not open.")
    return Move("finish" if finishes(run, step) else "complete", step, None)


def runs_gates(run: Run, move: Move, tree: str) -> bool:
    """Whether the source's gates stand before this move, with the files as in `tree`."""
    source = move.source or ""
    # A detour's new plan is a change too, as returning makes it the run's.
    if move.kind == "return" and "plan" not in run.submissions.get(source, {}):
        return not tree or tree != run.visits[source].tree
    return move.kind in GATED and source not in run.done


def require_edge(run: Run, target_mode: str) -> None:
    if not has_edge(run, run.place, target_mode):
        mode = run.mode()
        raise MoveDenied(
            "transition_denied",
            f"{run.mode_name()} mode has no transition to {target_mode}. {options(run)}",
            allowed_transitions=mode and mode["allowed_transitions"],
        )


def no_step(run: Run, name: str) -> MoveDenied:
    message = f"{name} is no step of this workflow, nor a detour. {options(run)}"
    return MoveDenied("transition_denied", message)


def not_found(run: Run, name: str) -> MoveDenied:
    modes = sorted(key for key, mode in run.snapshot["modes"].items() if mode["advertised"])
    near = get_close_matches(name, [*modes, *run.steps], n=1)
    hint = f" Did you mean '{near[0]}'?" if near else ""
    message = f"This run has no mode or step '{name[:100]}'.{hint} {options(run)}"
    return MoveDenied("mode_not_found", message, available_modes=modes)


def options(run: Run) -> str:
    """Where the agent can go from here, in a sentence."""
    if finishes(run, run.place):
        return 'This is the last step: operation "clear" finishes the run.'
    if names := next_moves(run):
        return f"From here you can move to: {', '.join(names)}."
    return "Carry on in this mode, or ask the person to change it."


def ways_back(run: Run) -> list[str]:
    """The earlier steps or modes that rework can return to, latest first."""
    earlier = list(run.done) if run.workflow else run.path[:-1]
    reachable = (p for p in reversed(earlier) if has_edge(run, run.place, run.mode_name(p) or ""))
    return [] if run.in_detour else list(reachable)


def _return(run: Run, name: str) -> Move:
    origin = run.mode_name(run.step)
    if name not in (run.step, origin):
        message = f"{run.mode_name()} is a detour from {run.step}, and leads only back there."
        raise MoveDenied("transition_denied", message, allowed_transitions=[run.step])
    return Move("return", run.place, run.step, origin)


def _step_named(run: Run, name: str) -> str | None:
    """A step by its own name, or by its mode's where only one step could be meant."""
    if name in run.steps:
        return name
    steps = [step for step, spec in run.steps.items() if spec["mode"] == name]
    if len(steps) > 1:
        raise MoveDenied(
            "transition_denied",
            f"Several steps use {name} mode: {', '.join(steps[:12])}. Name the step. "
            + options(run),
        )
    return steps[0] if steps else None
