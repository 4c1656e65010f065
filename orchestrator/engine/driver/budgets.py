"""What a person is told of a run's budgets, and asked when one is used up."""

from collections.abc import Iterator, Mapping

from orchestrator.engine.driver.agents import Agent
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.spending import MAX_COST, MAX_TOKENS, Budget, amount
from orchestrator.engine.run.state import Run
from orchestrator.gates.wording import counted, few
from orchestrator.journal import events

_MEASURES = {MAX_COST: "cost", MAX_TOKENS: "tokens"}


def blind_spots(run: Run, agents: Mapping[str, Agent]) -> Iterator[str]:
    """The budgets that cannot count some of the agents that are still to come."""
    steps: dict[tuple[str, str, bool], list[str]] = {}
    assert run.workflow
    for step in filter(agents.__contains__, run.workflow["order"]):
        agent = agents[step]
        for key in {budget.key for budget in run.spending.budgets(step)} - set(agent.reports):
            if step not in run.done:
                steps.setdefault((key, agent.name, agent.hooked), []).append(step)
    for (key, host, is_a_host), names in sorted(steps.items()):
        where = f"step{'s' * (len(names) > 1)} {', '.join(few(names))}"
        if is_a_host:
            yield f"{host} reports no {_MEASURES[key]}, so {key} cannot limit {where}."
        else:
            yield (
                f"{key} limits {where} only if the agent command reports its {_MEASURES[key]}, in "
                'a line such as {"type": "usage", "cost": 0.12, "tokens": {"input": 900, '
                '"output": 80}}. Otherwise what it uses is unknown.'
            )


def ask_for_more(engine: Engine, run: Run, step: str) -> str | None:
    """Opens the request. If a person has refused it, returns what to say: they may yet grant it."""
    budget = run.spending.used_up(step)
    assert budget
    refusal = run.visits[step].replies.get(budget.subject)
    owner = f"step {budget.scope}" if budget.scope else "the run"
    request = events.ApprovalRequested(
        kind="move",
        step=step,
        gate=None,
        subject=budget.subject,
        title=f"Raise {budget.key} of {owner} to {amount(budget.key, budget.next_limit)}",
        lines=list(_facts(budget, owner, step)),
        adopts={},
        blocking=refusal is None,
    )
    with engine.ledger.writing(run.id) as entry:
        entry.request(events.ENGINE, request)
    if refusal is None:
        return None
    return (
        f"{request.lines[0]} A person refused to raise it: "
        f"{refusal.reason or 'no reason was given'}"
    )


def _facts(budget: Budget, owner: str, step: str) -> Iterator[str]:
    key, usage = budget.key, budget.usage
    yield (
        f"The agents of {owner} have used {amount(key, budget.spent)}, and its {key} is "
        f"{amount(key, budget.limit)}."
    )
    if unknown := usage.without_cost if key == MAX_COST else usage.without_tokens:
        yield f"That leaves out {counted(unknown, 'agent')} that reported no {_MEASURES[key]}."
    yield f"Step {step} needs another agent, and none starts until the limit is raised."
