"""What a fresh agent is told: the task, what earlier steps delivered, and what is still wrong."""

import json
import re
from collections.abc import Iterator, Sequence

from orchestrator.engine.driver.history import History
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.run.briefing import guidance, task
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.flow_notes import how_to_submit
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.subjects import ABOUT_A_CALL
from orchestrator.gates import registry
from orchestrator.journal import events
from orchestrator.journal.masking import mask

MAX_QUOTED = 60_000  # characters of one diff or artifact

_OPENING = """\
You are doing step "{step}" of the workflow "{workflow}", in {mode} mode, and no other step.
Nobody is watching, so ask no questions: decide, and say what you assumed. End your turn when the \
step is done. Modegate then runs its gates and moves the run on, so ignore any advice to set or \
clear the mode, or to go back."""
_WITHOUT_A_HOOK = """\
Call it from a shell in this folder, with its arguments as JSON:

    modegate tool --session "$MODEGATE_SESSION" '{"operation": "verify"}'

With - in place of the JSON, it reads them from stdin."""


def compose(
    engine: Engine,
    run: Run,
    step: str,
    history: History,
    *,
    hooked: bool,
    setback: str,
    notes: Sequence[str] = (),
) -> str:
    """Write the prompt. `setback` is why the last attempt fell short, if this driver saw it."""
    assert run.workflow
    mode, source = run.steps[step]["mode"], history.sent_back_by.get(step)
    parts = [_OPENING.format(step=step, workflow=run.workflow["name"], mode=mode)]
    sections = {"Task": task(run)}
    if not hooked:
        sections["Guidance"] = guidance(run, step, mode, subagent=False, driven=True)
        sections["The mode tool"] = _WITHOUT_A_HOOK
    sections |= {
        "Instructions for this step": run.flow.prompts.get(step, ""),
        "What to deliver": "\n".join(_deliverables(run, step)),
        **dict(_artifacts(run)),
        "Changes so far": _diff(engine, run),
        f"Why step {source} sent the run back": _failures(run, step, source) if source else "",
        "Why the last attempt was not enough": setback or _failures(run, step),
        "This unit's work so far": "\n".join(notes),
        "What stopped the run": _stop(history) if source else "",
        "What a person has answered": "\n".join(_answers(run, step, history)),
    }
    parts += (f"# {title}\n\n{text}" for title, text in sections.items() if text)
    return "\n\n".join(parts) + "\n"


def _deliverables(run: Run, step: str) -> Iterator[str]:
    if (index := run.active_unit(step)) is not None:
        unit = run.units[index]
        yield (
            f"Build only unit {unit['id']} of the plan ({index + 1} of {len(run.units)}), in "
            f"these files: {', '.join(unit['files'])}. Other agents build the other units."
        )
    if run.focus:
        yield (
            "This folder is a worktree of your own, and its files are merged when you end. "
            "Stay in it, and do not use `git stash`, which all worktrees share."
        )
    if (index := run.flow.item_index(step)) is not None:
        items = run.flow.items[step]
        yield f"Do only item {index + 1} of {len(items)}. Other agents do the other items."
    if "output" in run.steps[step]:
        yield f"A reply is not the step's output. To give it, {how_to_submit(run, step)}"
    names = {registry.kind(gate["kind"]).artifact for gate in run.gates(step)}
    for name in sorted(filter(None, names)):
        call = f'{{"operation": "submit", "name": "{name}", "artifact": {{...}}}}'
        yield f"Submit the {name} yourself, with the mode tool: {call}. A reply does not count."


def _artifacts(run: Run) -> Iterator[tuple[str, str]]:
    """Each step's latest artifact of each kind, including this step's own for revision."""
    for place, artifacts in run.submissions.items():
        for name, submitted in artifacts.items():
            if name == events.OUTPUT:
                continue  # a step's `prompt` says which outputs it is given
            text = json.dumps(submitted[-1].artifact, ensure_ascii=False)
            yield f"The latest {name} from step {place}", _quoted(text, "json")


def _stop(history: History) -> str:
    failure = history.failure
    return _quoted("\n".join([failure.summary, *failure.details]), "text") if failure else ""


def _diff(engine: Engine, run: Run) -> str:
    gates = GateRound(engine, run)
    diff = gates.worktree.diff(run.base_tree, gates.tree)
    return diff and _quoted(diff, "diff")


def _failures(run: Run, step: str, source: str | None = None) -> str:
    """The gates that failed in this visit, or with `source`, those that caused the rework."""
    lines = []
    own = (event for event in run.results if event.unit in (None, run.unit_apart))
    for (place, gate), event in {(event.step, event.gate): event for event in own}.items():
        earlier = event.seq < run.visits[step].seq
        relevant = place in (source, step) or place in run.done  # the finish rechecks every step
        if event.status == "failed" and relevant and earlier == bool(source):
            lines += [f"{gate} failed: {event.summary}", *(f"  {d}" for d in event.details)]
    return "\n".join(lines)


def _answers(run: Run, step: str, history: History) -> Iterator[str]:
    for subject, reply in run.visits[step].replies.items():
        about_a_call = subject.startswith(ABOUT_A_CALL)
        if isinstance(reply, events.ApprovalRejected):
            yield f"Rejected: {reply.title}. Reason: {reply.reason or 'none was given'}"
        elif about_a_call:
            yield f"Granted: {reply.title}. It has not run yet, so make this same call:"
        if about_a_call:
            yield from (f"  {line}" for line in history.asked[reply.request])


def _quoted(text: str, language: str) -> str:
    """Put the text in a code fence that the text itself cannot close."""
    shown = mask(text[:MAX_QUOTED].rstrip())
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", shown))])
    rest = len(text) - MAX_QUOTED
    note = (
        f"\n{rest:,} more characters are left out: read the files themselves." if rest > 0 else ""
    )
    return f"{fence}{language}\n{shown}\n{fence}{note}"
