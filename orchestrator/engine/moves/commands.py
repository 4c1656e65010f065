"""Command steps. A start is on the record before it happens, so none runs twice unasked."""

import fcntl
import json
import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.engine.moves import conditions, observing, owed
from orchestrator.engine.moves.gate_inputs import GATE_SESSION
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.outcome import STEP_FAILED, Outcome
from orchestrator.engine.moves.sealing import file_of
from orchestrator.engine.moves.shell import KEPT, Ran, run_shell
from orchestrator.engine.moves.transition import Asker, fire
from orchestrator.engine.run import flow_notes
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.move_table import ENGINE, RUN, Intent
from orchestrator.engine.run.outputs import first_reader, masking_note
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.subjects import ABOUT_A_COMMAND
from orchestrator.errors import Refused
from orchestrator.gates.commands.process import excerpt
from orchestrator.gates.environment import variables
from orchestrator.gates.wording import few
from orchestrator.journal import events
from orchestrator.journal.masking import mask, mask_all
from orchestrator.policy import sandbox
from orchestrator.policy.paths import RunPaths

DEFAULT_TIMEOUT = 600.0  # seconds
_UNREAD_OUTPUT = 4_000  # characters that are kept of a longer output than any step may read
# Bytes. Short of this, a command whose output is too long may still finish its work.
_FLOOD = 64 << 20
_SIGNALLED = range(129, 160)
_LOCK_TRIES = 20
_HEARTBEAT = 10  # seconds between progress reports


class _Failed(Exception):
    def __init__(self, how: str, cause: str, details: Sequence[str] = ()) -> None:
        self.how, self.cause, self.details = how, cause, details


def run_next(gates: GateRound, step: str, channel: str) -> Outcome:
    """Run the step's command, or its next item. Raises `BadInput` if its `env` has no value."""
    engine, run = gates.engine, gates.run
    if run.flow.sealed_tree in (None, gates.tree) and _ask_if_needed(gates, step):
        return stopped(engine.ledger.load(run.id))
    env, prefix, item = _environment(gates, step), _sandbox(engine, run), run.flow.item_index(step)
    inherited = variables.of_run(engine.scratch(run.id))
    label = step if item is None else f"{step} ({item + 1} of {len(run.flow.items[step])})"
    with _lock(engine, run, tries=_LOCK_TRIES) as is_ours:
        # Another process may have run this very item since its environment was made.
        if not is_ours or (run := engine.ledger.load(run.id)).flow.item_index(step) != item:
            return busy(step)
        outcome = fire(engine, run, Intent(RUN, ENGINE, None, None, step), Asker(ENGINE, channel))
        if not outcome.ok:
            return outcome
        engine.keep_safe()
        engine.progress(f"{label}: running")
        ran = run_shell(
            run.steps[step]["run"],
            cwd=run.root,
            env={**inherited.values, **env},
            timeout=run.steps[step]["timeout"] or DEFAULT_TIMEOUT,
            prefix=prefix,
            on_wait=partial(_watch, engine, run.id, label),
            most=_FLOOD if _needs_whole_output(run, step) else math.inf,
        )
        printed = ran.stdout.text
        # A script that traces itself prints its credentials, in forms that no pattern knows.
        for secret in variables.Variables({**os.environ, **inherited.values}).secrets:
            ran.stdout.hide(secret)
            ran.stderr.hide(secret)
        advice = _about_variables(run, step, ran, env, inherited) if ran.exit_code else []
        run = _record_end(engine, engine.ledger.load(run.id), ran, advice)
        engine.keep_safe()
    if run.flow.stop:
        return stopped(run)
    notes = masking_note(run, step, printed, run.flow.outputs.get(step, [])[-1:])
    for note in notes:
        engine.progress(note)
    return replace(outcome, notes=[*outcome.notes, *notes])


def catch_up(engine: Engine, run: Run) -> Run:
    """Record that a command was cut short, if the process that started it is gone."""
    if not run.flow.running or run.outcome:
        return run
    with _lock(engine, run, tries=1) as is_ours:
        run = engine.ledger.load(run.id)
        return _record_end(engine, run, None) if is_ours and run.flow.running else run


def refresh_request(engine: Engine, run: Run) -> Run:
    """An answer counts for the files as they are, and a person may have mended some since."""
    run = catch_up(engine, run)
    asked = (r.step for r in run.requests.values() if r.subject.startswith(ABOUT_A_COMMAND))
    if step := next(asked, None):
        _ask_if_needed(GateRound(engine, run), step)
    return engine.ledger.load(run.id)


def stopped(run: Run) -> Outcome:
    code = STEP_FAILED if run.state == "failed" else "approval_required"
    titles = "; ".join(request.title for request in run.awaited())
    waits = f"Waiting for a person, who runs `modegate approve` or `modegate reject`: {titles}."
    return Outcome(code, flow_notes.why_stopped(run) or waits)


def busy(step: str) -> Outcome:
    return Outcome("step_not_ready", f"The command of step {step} is running. Ask again later.")


def _watch(engine: Engine, run: str, label: str, seconds: float) -> None:
    if (row := engine.store.run(run)) and row.closed:
        raise Refused(f"Run {run} was {row.state}, so the command of step {label} was stopped.")
    if round(seconds) % _HEARTBEAT == 0:
        engine.progress(f"{label}: still running ({seconds:.0f}s)")


@contextmanager
def _lock(engine: Engine, run: Run, tries: int) -> Iterator[bool]:
    """Held while a command runs. The system lets go of it if the process is killed."""
    folder = engine.scratch(run.id)
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "command.lock", "w") as file:
        for attempt in range(tries):
            time.sleep(0.05 * bool(attempt))  # `catch_up` holds it for a moment
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield True
            return
        yield False


def _environment(gates: GateRound, step: str) -> dict[str, str]:
    run, own = gates.run, {}
    if templates := run.steps[step].get("env"):
        from orchestrator.definitions.language.evaluation import render_env

        own = render_env(templates, conditions.scope_of(run, step, conditions.Reading(gates)))
    return {
        **own,
        # It may run the agent's code, which must not be able to act as a person (G5).
        "MODEGATE_SESSION": GATE_SESSION + run.id,
        "MODEGATE_HOME": gates.engine.home,
        "MODEGATE_RUN": run.id,
        "MODEGATE_STEP": step,
        **({"MODEGATE_SEAL": file_of(run)} if run.seal else {}),
    }


def _sandbox(engine: Engine, run: Run) -> list[str]:
    config = run.snapshot["config"]
    if not config["sandbox"]:
        return []
    if why := sandbox.unavailable():
        raise Refused(why)
    paths = RunPaths(run.root, engine.home, config)
    return sandbox.arguments(paths, writable=True, network=True, cwd=run.root)


def _about_variables(
    run: Run, step: str, ran: Ran, own: Mapping[str, str], inherited: variables.Variables
) -> list[str]:
    """A missing variable is no reason to change the code, or to run the command again as it is."""
    told = [run.steps[step]["run"], *excerpt(ran.stdout.text[-100_000:])]
    told += excerpt(ran.stderr.text[-100_000:])
    lacking = [name for name in inherited.lacking if name not in own]
    return [
        *variables.advice(Path(run.root), lacking, told),
        *variables.held_back([*inherited.values, *own], told),
    ]


def _record_end(engine: Engine, run: Run, ran: Ran | None, advice: Sequence[str] = ()) -> Run:
    """With no `ran`, nobody saw the command end."""
    step = run.flow.running or ""
    if run.outcome:
        raise Refused(f"Run {run.id} was {run.outcome} while the command of step {step} ran.")
    gates, before = GateRound(engine, run), run.visits[step].tree
    paths = list(gates.worktree.changes(before, gates.tree))
    output, failed, item = None, None, run.flow.item_index(step)
    try:
        output = _output_of(run, step, ran)
        if run.flow.sealed_tree and paths:
            cause = "changed files that were sealed"
            raise _Failed(
                events.OVERSTEPPED, cause, [*few(paths), "Undo that before it runs again."]
            )
    except _Failed as error:
        output, failed = None, error
    ended = events.CommandEnded(
        step=step,
        item=item,
        succeeded=not failed,
        exit_code=ran.exit_code if ran else None,
        output=output,
        seconds=round(ran.seconds, 3) if ran else None,
        before=before,
        tree=gates.tree,
        paths=paths,
    )
    with engine.ledger.writing(run.id) as entry:
        entry.add(ENGINE, ended)
        if failed:
            which = "" if item is None else f", at item {item + 1} of {len(run.flow.items[step])},"
            summary = f"The command of step {step}{which} {failed.cause}."
            details = [mask(line) for line in (*failed.details, *advice)]
            entry.add(
                ENGINE,
                events.StepFailed(step=step, how=failed.how, summary=summary, details=details),
            )
            _ask(entry, step, gates.tree, [])
    return entry.run


def _output_of(run: Run, step: str, ran: Ran | None) -> Any:
    """The masked output of a command that did its work. For any other it raises `_Failed`."""
    if ran is None:
        raise _Failed(events.CUT_SHORT, "was cut short, so it may or may not have done its work")
    spec, code = run.steps[step], ran.exit_code
    if code != 0:
        lines = excerpt(mask(f"{ran.stdout.text[-100_000:]}\n{ran.stderr.text[-100_000:]}"))
        if ran.flooded:
            cause = "printed far more than the limit of 1 MiB for an output, and was stopped"
            raise _Failed(events.OVERSTEPPED, cause, lines)
        if code is None:
            limit = spec["timeout"] or DEFAULT_TIMEOUT
            raise _Failed(events.OVERSTEPPED, f"timed out after {limit:g}s, and was stopped", lines)
        if code < 0 or code in _SIGNALLED:
            cause = f"was killed by signal {abs(code) % 128}, so it may have done part of its work"
            raise _Failed(events.CUT_SHORT, cause, lines)
        raise _Failed(events.EXITED, f"exited with code {code}", lines)
    text = ran.stdout.text.rstrip("\r\n")
    if ran.stdout.size > run.flow.room(step):
        if _needs_whole_output(run, step):
            raise _Failed(events.OVERSTEPPED, "printed more than the limit of 1 MiB for an output")
        if len(text) > _UNREAD_OUTPUT or ran.stdout.size > KEPT:
            end = mask(text[-4 * _UNREAD_OUTPUT :])[-_UNREAD_OUTPUT:]
            return f"[the end of {ran.stdout.size:,} bytes, as the limit is 1 MiB]\n{end}"
    if "output" not in spec:
        return mask(text)
    from orchestrator.definitions.language.values import misfits

    try:
        value = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        lines = [str(error), *excerpt(mask(text[-100_000:]), 5)]
        raise _Failed(events.EXITED, "did not print the JSON that `output` needs", lines) from None
    if problems := misfits(spec["output"], value):
        raise _Failed(events.EXITED, "printed a value that does not fit its `output`", problems)
    return mask_all(value)


def _needs_whole_output(run: Run, step: str) -> bool:
    return "output" in run.steps[step] or first_reader(run.steps, "steps", step) is not None


def _ask_if_needed(gates: GateRound, step: str) -> bool:
    run, settled = gates.run, gates.run.flow.settled_tree
    if not owed.command_needs_consent(run, step, gates.tree):
        return False
    edited = list(gates.worktree.changes(settled, gates.tree)) if settled else []
    with gates.engine.ledger.writing(run.id) as entry:
        _ask(entry, step, gates.tree, edited)
    return True


def _ask(entry: Entry, step: str, tree: str, edited: Sequence[str]) -> None:
    run = entry.run
    lines = [f"Command: {mask(run.steps[step]['run']).strip()}"]
    if failure := run.flow.failures.get(step):
        lines += [failure.summary, *(f"  {line}" for line in failure.details)]
    if edited:
        lines += ["These files were changed outside any step:", *(f"  {p}" for p in few(edited))]
    lines += observing.went_past(run)
    lines.append("A rejection ends the run as failed.")
    if failure:
        lines.append(
            f"If its work is done, `modegate waive {step} --reason ...` lets the run go on."
        )
    request = events.ApprovalRequested(
        kind="move",
        step=step,
        gate=None,
        subject=owed.command_subject(step, tree),
        title=f"Run the command of step {step}{' again' if failure else ''}",
        lines=lines,
        adopts={},
        blocking=True,
    )
    entry.request(ENGINE, request)
