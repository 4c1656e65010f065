"""What the driver's agents have cost, and whether a budget lets another one start."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

    from orchestrator.journal.snapshot import StepSpec, WorkflowSpec

ABOUT_A_BUDGET = "move:budget:"  # how the subject of a request to spend more begins
WHOLE_RUN = ""  # in place of a step's name
MAX_COST, MAX_TOKENS = "max_cost", "max_tokens"


def amount(key: str, value: float) -> str:
    """So much of what `max_cost` or `max_tokens` counts."""
    if key == MAX_TOKENS:
        return f"{value:,.0f} tokens"
    return f"${value:,.2f}" if value >= 0.1 or value == round(value, 2) else f"${value:.4f}"


class Usage:
    """Totals over some agents. Tokens and cost stay None until one of them reports some."""

    def __init__(self) -> None:
        self.agents = 0
        self.tokens: dict[str, int] | None = None
        self.cost: float | None = None  # dollars
        # The agents that reported none. What they used is unknown, so a total is a lower bound.
        self.without_tokens = self.without_cost = 0

    def begin(self) -> None:
        """An agent counts from its start, as its end is not on the record of an aborted run."""
        self.agents += 1
        self.without_tokens += 1
        self.without_cost += 1

    def add(self, tokens: Mapping[str, int] | None, cost: float | None) -> None:
        """What an agent that has begun reports."""
        if tokens:
            self.tokens = {
                k: tokens[k] + (self.tokens or {}).get(k, 0) for k in ("input", "output")
            }
        if cost is not None:
            self.cost = round((self.cost or 0) + cost, 9)
        self.without_tokens -= bool(tokens)
        self.without_cost -= cost is not None

    def against(self, key: str) -> float:
        """What is known to count against `max_cost` or `max_tokens`."""
        return (self.cost or 0) if key == MAX_COST else sum((self.tokens or {}).values())

    def texts(self) -> list[str]:
        """The tokens and the cost. It is empty if neither is known."""
        tokens, texts = self.tokens, []
        if tokens:
            used = f"{tokens['input']:,} tokens in and {tokens['output']:,} out"
            texts.append("at least " * bool(self.without_tokens) + used)
        if self.cost is not None:
            texts.append("at least " * bool(self.without_cost) + amount(MAX_COST, self.cost))
        return texts

    def sentence(self) -> str:
        agents = f"{self.agents} agent{'s' * (self.agents != 1)}"
        unknown = ["cost unknown"] if self.cost is None else []
        return ", ".join([agents, *self.texts(), *unknown])

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Usage:
        vars(usage := cls()).update({key: fields[key] for key in vars(cls())})
        return usage


class Budget:
    """One limit, of a step or of the whole run. `limit` includes what people have added to it."""

    def __init__(self, scope: str, key: str, written: float, usage: Usage) -> None:
        self.scope, self.key, self.written, self.usage = scope, key, written, usage
        self.limit = written

    @property
    def spent(self) -> float:
        return self.usage.against(self.key)

    @property
    def next_limit(self) -> float:
        """An approval allows as much again."""
        return round(self.spent + self.written, 9)

    @property
    def subject(self) -> str:
        """It holds the new limit, so an approval grants no more than the person was shown."""
        return f"{ABOUT_A_BUDGET}{self.scope}:{self.key}:{self.next_limit!r}"


class Spending:
    def __init__(self, workflow: WorkflowSpec | None) -> None:
        self._workflow = workflow
        self.total = Usage()
        self.steps: dict[str, Usage] = {}  # over all visits; only those that had an agent
        self._raised: dict[tuple[str, str], float] = {}

    def begin(self, step: str) -> None:
        for usage in (self.total, self.steps.setdefault(step, Usage())):
            usage.begin()

    def add(self, step: str, tokens: Mapping[str, int] | None, cost: float | None) -> None:
        for usage in (self.total, self.steps.setdefault(step, Usage())):
            usage.add(tokens, cost)

    def grant(self, subject: str) -> None:
        if subject.startswith(ABOUT_A_BUDGET):
            scope, key, limit = subject.removeprefix(ABOUT_A_BUDGET).rsplit(":", 2)
            self._raised[scope, key] = float(limit)

    def budgets(self, step: str) -> Iterator[Budget]:
        """Those that an agent of this step counts against."""
        if workflow := self._workflow:
            yield from self._of(WHOLE_RUN, workflow, self.total)
            yield from self._of(step, workflow["steps"][step], self.steps.get(step) or Usage())

    def used_up(self, step: str) -> Budget | None:
        return next((each for each in self.budgets(step) if each.spent >= each.limit), None)

    def _of(self, scope: str, spec: WorkflowSpec | StepSpec, usage: Usage) -> Iterator[Budget]:
        limits = {MAX_COST: spec.get("max_cost"), MAX_TOKENS: spec.get("max_tokens")}
        for key, written in limits.items():
            if written is not None:
                budget = Budget(scope, key, written, usage)
                budget.limit = self._raised.get((scope, key), written)
                yield budget
