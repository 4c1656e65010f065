"""What `modegate run` prints: plain lines, JSON events, or lines above a live board."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from orchestrator.audit.text import one_line
from orchestrator.cli.output import say, warn
from orchestrator.cli.people import show_opening, show_requests
from orchestrator.cli.run.board import Board
from orchestrator.cli.run.lines import Line, describe
from orchestrator.cli.status.view import OBSERVED
from orchestrator.cli.temporal.advice import how_to_answer
from orchestrator.engine.driver.loop import Answer, Ending
from orchestrator.engine.run.loops import KEPT
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.status import request_summary
from orchestrator.gates.wording import counted, few
from orchestrator.journal.chain import Event
from orchestrator.journal.events import ApprovalRequested

_RESUMABLE = ("failed", "waiting", "interrupted", "handed over")


def choose_view(as_json: bool) -> "View":
    if as_json:
        return JsonView()
    return LiveView() if sys.stdout.isatty() else View()


def resume_command(run: Run, flags: str) -> str:
    return f"modegate run --resume {run.id}{flags}"


class View:
    """Plain lines, as for a CI log."""

    def __init__(self) -> None:
        self._seen = 0  # events up to this seq came before a resume, and are not printed
        self.flags = ""  # what a command needs to reach the run, if workers have it

    def begin(self, run: Run, obstacles: dict[str, str], branch: str | None) -> None:
        say(f"Started run {run.id}: workflow {run.started.workflow}.", bold=True)
        if branch:
            say(f"It works in {run.root}, on branch {branch}, from your last commit.")
        show_opening(run, obstacles)

    def resume(self, run: Run) -> None:
        self._seen = run.seq
        progress = f"{len(run.done)} of {counted(len(run.steps), 'step')} done"
        self._announce(f"Resuming run {run.id}, with {progress}.")

    @contextmanager
    def watching(self) -> Iterator[None]:
        yield

    def show(self, run: Run, news: Sequence[Event]) -> None:
        for event in news:
            if event.seq > self._seen:
                self._print_event(event)
        sys.stdout.flush()

    def progress(self, text: str) -> None:
        warn(f"{time.strftime('%H:%M:%S')}  {text}")

    def warn(self, text: str) -> None:
        warn(text)

    def ask(self, requests: Sequence[ApprovalRequested]) -> Answer | None:
        if not sys.stdin.isatty():
            return None
        show_requests(requests)
        try:
            return _read_answer()
        except typer.Abort:  # Ctrl-C, or the end of input
            say()
            return None

    def end(self, run: Run, ending: Ending, logs: Path) -> None:
        say()
        show_requests(ending.requests)
        if ending.state == "finished":
            say(f"Run {run.id} is finished. Its work is in {run.root}.", "green", bold=True)
        if run.observed:
            say(OBSERVED, "yellow")
        if ending.message:
            say(ending.message, "yellow" if ending.requests else "red")
        states = (each for step in run.open for each in run.unit_states(step).items())
        if kept := [one_line(unit, 60) for unit, state in states if state == KEPT]:
            say(f"Not merged yet, and kept for a resume: the work on {', '.join(few(kept))}.")
        if ending.seal:
            advice = "" if run.flow.after_seal else " Commit it with the change."
            say(f"Seal: {ending.seal}.{advice}")
        if (total := run.spending.total).agents:
            for step, usage in run.spending.steps.items() if total.texts() else ():
                say(f"{step}: {usage.sentence()}")
            where = ", in the workers' state folders" if self.flags else ""
            say(f"{total.sentence()}. Logs: {logs}{where}")
        for line in _next_commands(run, ending, self.flags):
            say(line)

    def _announce(self, text: str) -> None:
        say(text, bold=True)

    def _print_event(self, event: Event) -> None:
        for line in describe(event):
            say(line.text, line.color)


class LiveView(View):
    """The lines scroll by above a board of the steps."""

    def __init__(self) -> None:
        super().__init__()
        self._board = Board()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with self._board.displayed():
            yield

    def show(self, run: Run, news: Sequence[Event]) -> None:
        self._board.update(run, news)
        super().show(run, news)

    def progress(self, text: str) -> None:
        self._board.activity = text

    def warn(self, text: str) -> None:
        self._board.print(Line(text, "yellow"))

    def ask(self, requests: Sequence[ApprovalRequested]) -> Answer | None:
        with self._board.hidden():
            return super().ask(requests)

    def _print_event(self, event: Event) -> None:
        for line in describe(event):
            self._board.print(line)


class JsonView(View):
    """Prints each event as it is recorded, and then one `driver.ended`. It never prompts."""

    def begin(self, run: Run, obstacles: dict[str, str], branch: str | None) -> None:
        for gate, why in obstacles.items():
            warn(f"The {gate} gate cannot run: {why}")

    def ask(self, requests: Sequence[ApprovalRequested]) -> Answer | None:
        return None

    def end(self, run: Run, ending: Ending, logs: Path) -> None:
        data: dict[str, Any] = {
            "run": run.id,
            "root": run.root,
            "state": ending.state,
            "message": ending.message,
            "requests": [request_summary(request, run) for request in ending.requests],
            "seal": ending.seal,
            **({"observed": True} if run.observed else {}),
            "logs": str(logs),
            "resume": resume_command(run, self.flags) if _can_resume(run, ending) else None,
            **run.spending.total.to_json(),
            "steps": {step: usage.to_json() for step, usage in run.spending.steps.items()},
        }
        print(json.dumps({"type": "driver.ended", "data": data}))

    def _announce(self, text: str) -> None:
        warn(text)

    def _print_event(self, event: Event) -> None:
        print(json.dumps(event.to_json()))


def _read_answer() -> Answer | None:
    while True:
        word = typer.prompt("Approve? [y]es, [n]o or [l]ater").strip().lower()
        if word in ("y", "yes"):
            return Answer(True)
        if word in ("n", "no"):
            return Answer(False, typer.prompt("Why not? The agent is told", "", show_default=False))
        if word in ("l", "later"):
            return None


def _can_resume(run: Run, ending: Ending) -> bool:
    return ending.state in _RESUMABLE and not run.outcome


def _next_commands(run: Run, ending: Ending, flags: str) -> list[str]:
    if not _can_resume(run, ending):
        return [f"Run {run.id} has ended as failed."] if run.outcome == "failed" else []
    if (
        any(request.by for request in ending.requests) and not flags
    ):  # its message says how to answer
        return [f"Then continue with: {resume_command(run, flags)}"]
    if ending.state == "waiting":
        return [how_to_answer(run, flags), f"Then continue with: {resume_command(run, flags)}"]
    titles = "; ".join(request.title for request in run.requests.values())
    untold = titles and not run.flow.stop  # a failure's own text gives the choices
    offer = [f"With `modegate approve {run.id}{flags}` you can: {titles}."] if untold else []
    if flags and ending.state == "failed":
        offer.append(
            f"Add{flags} to `approve`, `reject`, `waive` and `abort`. For anything else, bring the "
            f"run here with `modegate unpack {run.id} --remote`."
        )
    return [*offer, f"The run is still open. Continue with: {resume_command(run, flags)}"]
