"""The live board of `modegate run`: each step, its gates, and how long it has taken."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from orchestrator.audit.text import duration, one_line, printable
from orchestrator.cli.run.lines import GATE_COLORS, Line, agent_at_work
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.status import step_state
from orchestrator.journal import events
from orchestrator.journal.chain import Event

_MAX_ROWS = 12
_STEP_MARKS = {"done": ("[x]", "green"), "active": ("[>]", "bold"), "pending": ("[ ]", "dim")}
_STEP_MARKS |= {"skipped": ("[-]", "dim"), "failed": ("[!]", "red")}
_GATE_MARKS = {"passed": "+", "failed": "x", "error": "!", "waiting": "?", "waived": "~"}


class _Row(NamedTuple):
    step: Text
    doing: str
    seconds: float  # spent by the step's earlier agents and by its gates
    since: float | None  # when the step's current agent started
    gates: Text


class Board:
    """A separate thread draws it, so its clocks keep moving while the driver runs gates."""

    def __init__(self) -> None:
        self.activity = ""  # what a slow gate is doing
        self._began = time.monotonic()
        self._title = ""
        self._rows: list[_Row] = []
        self._agents: dict[str, events.AgentStarted] = {}
        self._seconds: dict[str, float] = defaultdict(float)
        self._console = Console(highlight=False)
        self._live: Live | None = None

    @contextmanager
    def displayed(self) -> Iterator[None]:
        self._start()
        try:
            yield
        finally:
            self._stop()
        self._console.print(self._draw())

    @contextmanager
    def hidden(self) -> Iterator[None]:
        self._stop()
        yield
        self._start()

    def print(self, line: Line) -> None:
        self._console.print(Text(printable(line.text), line.color or ""), soft_wrap=True)

    def update(self, run: Run, news: Sequence[Event]) -> None:
        for event in news:
            self._track_time(event)
        steps = run.workflow["order"] if run.workflow else []
        # If not all steps fit, the open ones are preferred, then those still to come.
        nearest = sorted(steps, key=lambda step: (step not in run.open, step in run.done))
        shown = set(nearest[:_MAX_ROWS])
        self._rows = [row for step in steps if step in shown for row in self._rows_of(run, step)]
        done = f"Run {run.id}, {len(run.done)} of {len(steps)} steps done"
        self._title = ", ".join([done, *run.spending.total.texts()[-1:]])
        self.activity = ""

    def _start(self) -> None:
        self._live = Live(console=self._console, get_renderable=self._draw, transient=True)
        self._live.start()

    def _stop(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None

    def _track_time(self, event: Event) -> None:
        if isinstance(event, events.AgentStarted) and not event.root:
            self._agents[event.step] = event
        elif isinstance(event, events.AgentExited):
            self._agents.pop(event.step, None)
        if isinstance(event, events.AgentExited | events.GateChecked | events.CommandEnded):
            self._seconds[event.step] += event.seconds or 0

    def _rows_of(self, run: Run, step: str) -> Iterator[_Row]:
        """The step's, and one for each agent that builds a unit of it apart."""
        yield self._row(run, step)
        for agent in [each for each in run.apart.values() if each.step == step][:_MAX_ROWS]:
            name = Text(printable(f"    {one_line(agent.unit or '', 30)}"))
            since = datetime.fromisoformat(agent.time).timestamp()
            yield _Row(name, printable(f"{agent.agent}, attempt {agent.attempt}"), 0, since, Text())

    def _row(self, run: Run, step: str) -> _Row:
        state, agent = step_state(run, step), self._agents.get(step)
        mark, style = _STEP_MARKS[state]
        waits = any(request.step == step for request in run.awaited())
        doing = agent_at_work(agent) if agent else "waits for a person" if waits else ""
        if agent and agent.unit:
            doing = f"unit {one_line(agent.unit, 30)}, {doing}"
        if state == "active" and run.steps[step].get("parallel") and run.units and not doing:
            doing = f"{len(run.units) - len(run.units_left(step))} of {len(run.units)} units done"
        if usage := run.spending.steps.get(step):
            doing = "  ".join(filter(None, [doing, *usage.texts()[-1:]]))
        since = datetime.fromisoformat(agent.time).timestamp() if agent else None
        gates = Text(" ").join(_gate(run, step, gate["name"], state) for gate in run.gates(step))
        name = Text(printable(f"{mark} {step}"), style)
        return _Row(name, printable(doing), self._seconds[step], since, gates)

    def _draw(self) -> Group:
        table = Table.grid(
            Column(no_wrap=True), Column(justify="right", no_wrap=True), Column(), padding=(0, 2)
        )
        for row in self._rows:
            seconds = row.seconds + (time.time() - row.since if row.since else 0)
            detail = Text("  ").join(part for part in (row.gates, Text(row.doing, "cyan")) if part)
            table.add_row(row.step, duration(seconds) if seconds else "", detail)
        title = Text(f"\n{self._title}, {duration(time.monotonic() - self._began)}", "bold")
        activity = [Text(printable(self.activity), "cyan")] if self.activity else []
        return Group(title, table, *activity)


def _gate(run: Run, step: str, name: str, state: str) -> Text:
    event = run.evidence.get((step, name))
    if not event or state in ("pending", "skipped") or event.seq < run.visits[step].seq:
        return Text(printable(name), "dim")
    status = event.status
    return Text(printable(f"{_GATE_MARKS[status]}{name}"), GATE_COLORS.get(status, "yellow"))
