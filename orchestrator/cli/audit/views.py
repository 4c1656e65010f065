"""How runs, timelines and figures look in a terminal."""

from collections.abc import Sequence
from typing import Any

from orchestrator.audit.reading.change import line_counts
from orchestrator.audit.reading.figures import Figures
from orchestrator.audit.reading.overview import RunOverview, Step
from orchestrator.audit.reading.summary import summary_of
from orchestrator.audit.reading.timeline import Entry
from orchestrator.audit.text import brief, duration, one_line, to_the_minute
from orchestrator.cli.output import say, table
from orchestrator.engine.run.spending import Usage
from orchestrator.gates.wording import counted, few
from orchestrator.journal.records import ListedRun

_MARKS = {"good": "+", "bad": "x", "wait": "?", "move": ">", "plain": "*", "quiet": " "}
_COLORS = {"good": "green", "bad": "red", "wait": "yellow"}
_MARGIN = " " * len("00:00:00 x   ")
_TOP = 10
_FILES = 30


def show_runs(runs: Sequence[ListedRun], total: int, if_none: str) -> None:
    if not runs:
        say(if_none)
        return
    table(
        ("run", "started (UTC)", "project", "workflow", "state", "denied", "waived", "task"),
        (
            (
                run.id,
                to_the_minute(run.started),
                f"{run.project} ({run.machine})" if run.machine else run.project,
                (run.workflow or f"({run.step or 'no'} mode)") + ", observed" * run.observed,
                run.state
                if run.closed or not (run.workflow and run.step)
                else f"{run.state} in {run.step}",
                run.denials or "",
                run.waivers or "",
                one_line(run.task, 60),
            )
            for run in runs
        ),
    )
    if total > len(runs):
        say(f"These are the newest {len(runs)} of {total:,}. For more, raise --limit.")


def show_sealed(runs: Sequence[dict[str, Any]]) -> None:
    table(
        ("run", "sealed (UTC)", "workflow", "signer", "task"),
        (
            (
                run["run"],
                to_the_minute(run["time"]),
                run["workflow"],
                "trusted" if run["trusted"] else "NOT TRUSTED",
                one_line(run.get("task") or "", 60),
            )
            for run in runs
        ),
    )


def show_overview(overview: RunOverview) -> None:
    run = overview.run
    what = f"workflow {run.workflow}" if run.workflow else "a bare mode"
    say(f"Run {run.id}: {what} in {one_line(run.project)}, {run.state}", bold=True)
    if run.task:
        say(_indented(f"{'First prompt' if run.from_prompt else 'Task'}: {run.task}", "      "))
    say(
        f"Started {to_the_minute(run.started)} UTC. "
        f"{'Took' if run.closed else 'Open for'} "
        f"{duration(overview.seconds)}, with {duration(overview.waited_seconds)} "
        f"waiting for people and {counted(overview.reworks, 'rework')}."
    )
    _show_summary(overview)
    if overview.steps:
        table(
            ("step", "state", "time", "gates"),
            (
                (
                    step.name,
                    step.state,
                    "" if step.state in ("pending", "skipped") else duration(step.seconds),
                    ", ".join(f"{gate.gate} {gate.word}" for gate in step.gates),
                )
                for step in overview.steps
            ),
        )
        say()
        if notes := [f"{step.name}: {line}" for step in overview.steps for line in _notes(step)]:
            for line in [*notes, ""]:
                say(line)
    _show_timeline(overview.timeline)
    if not overview.verification.ok:
        say(f"\nFAILS verification. {overview.verification.sentence}", "red")


def _notes(step: Step) -> list[str]:
    output = step.facts.get("output")
    return step.lines if output in (None, "", []) else [*step.lines, f"output: {brief(output)}"]


def _show_summary(overview: RunOverview) -> None:
    checked, change = overview.verification, overview.change
    lead, color = ("Verified.", "green") if checked.ok else ("FAILS verification.", "red")
    if checked.ok and checked.observed:
        lead, color = "Observed only.", "yellow"
    say(" ".join([lead, checked.sentence, *(checked.notes if checked.ok else [])]), color)
    if overview.failure:
        say(_indented(overview.failure, "  "), "red")
    files = [f"{line_counts(file):>10}  {one_line(file['path'], 4096)}" for file in change.files]
    if len(files) > _FILES:
        files[_FILES:] = [f"and {len(files) - _FILES:,} more, which --json lists"]
    changed = [change.sentence, *files, *filter(None, [change.lacks])]
    say()
    for label, lines in (("Change", changed), *summary_of(overview)):
        for number, line in enumerate(lines):
            say(_indented(f"{'' if number else label + ':':<10}{line}", " " * 12))
    say()


def _show_timeline(timeline: Sequence[Entry]) -> None:
    day = timeline[0].time[:10] if timeline else ""
    for entry in timeline:
        if entry.time[:10] != day:
            day = entry.time[:10]
            say(day, bold=True)
        by = f"  [{entry.by}]" if entry.by else ""
        line = f"{entry.time[11:19]} {_MARKS[entry.tone]} {entry.title}{by}"
        say(_indented(line, _MARGIN), _COLORS.get(entry.tone), bold=entry.tone == "move")
        for detail in entry.details if entry.tone != "quiet" else []:
            say(_indented(_MARGIN + detail, _MARGIN))


def _indented(text: str, margin: str) -> str:
    """Indents the later lines, so that an agent's text cannot pose as an entry of the timeline."""
    return text.replace("\n", f"\n{margin}")


def show_figures(figures: Figures) -> None:
    states = ", ".join(f"{number:,} {state}" for state, number in sorted(figures.states.items()))
    say(f"{counted(figures.runs, 'run')}{states and ': '}{states}", bold=True)
    if figures.observed_runs:
        say(f"Only observed: {figures.observed_runs:,}. What they let pass is no denial.", "yellow")
    waits = [
        {
            "for": wait["for"],
            "waits": wait["waits"],
            "total": duration(wait["seconds"]),
            "median": duration(wait["median_seconds"]),
        }
        for wait in figures.waits
    ]
    costs = [
        {"step": row["step"], "runs": row["runs"], "used": row["text"]} for row in figures.costs
    ]
    spent = [(f"Cost: {Usage.from_json(figures.usage).sentence()}", costs)] if figures.usage else []
    for heading, rows in (
        ("Gates that fail most", figures.gates),
        ("Rules that deny most", figures.rules),
        *(
            [("Rules that would have stopped most", figures.observed)]
            if figures.observed_runs
            else []
        ),
        ("Rework", figures.reworks),
        ("Waivers", figures.waivers),
        ("Waiting for people", waits),
        *spent,
    ):
        say(f"\n{heading}{'' if rows else ': none'}")
        if rows:
            table(list(rows[0]), (list(row.values()) for row in rows[:_TOP]))
        if len(rows) > _TOP:
            say(f"And {len(rows) - _TOP} more, which --json lists.")
    if figures.unreadable:
        say(f"\nDamaged events are left out, of: {', '.join(few(figures.unreadable))}", "red")


def show_replay(result: dict[str, Any]) -> None:
    scope = f"{counted(result['calls'], 'recorded call')} in {counted(result['runs'], 'run')}"
    if changes := result["changes"]:
        changed = sum(change["calls"] for change in changes)
        say(f"{changed} of {scope} would be decided differently:\n", bold=True)
        keys = ("mode", "before", "after", "calls", "rule", "call")
        table(keys, ([change[key] for key in keys] for change in changes))
    else:
        say(f"Of {scope}, none would be decided differently.")
    for mode, calls in result["missing_modes"].items():
        say(f"There is no {mode} mode now, so {counted(calls, 'call')} could not be judged.")
