"""`approval`: a person agreed to this very plan, or with no plan, to this very tree (G5)."""

from orchestrator.definitions.artifacts import Plan
from orchestrator.gates import registry
from orchestrator.gates.abilities import AssignsFault, Attested, Recorded
from orchestrator.gates.changes import tree_request, tree_subject
from orchestrator.gates.protocol import Context, Gate, Options, Request, Result
from orchestrator.journal.events import PLAN

_ABOUT_A_PLAN = "plan:"  # how the subject of its request begins


class ApprovalGate(Gate[Options], Attested, AssignsFault):
    needs_person = True
    recheck = "never"
    depends_on = ("answers",)
    needs_tree = False

    def check(self, context: Context) -> Result:
        if submissions := context.submissions.get(PLAN):
            plan = Plan.model_validate(submissions[-1].artifact)
            request = Request(
                _ABOUT_A_PLAN + submissions[-1].digest, "Approve the plan", _outline(plan)
            )
        elif _expects_a_plan(context):
            return Result("failed", "there is no plan to approve yet; submit one first")
        else:
            request = tree_request(context, self.name, "Approve the work as it stands")
        return context.ask(request)

    def missing(self, record: Recorded) -> str | None:
        plans = record.submissions.get(PLAN)
        subject = (
            f"{_ABOUT_A_PLAN}{plans[-1].digest}" if plans else tree_subject(self.name, record.tree)
        )
        return None if record.is_granted(subject) else "no person had approved"

    @classmethod
    def faults_the_code(cls, result: Result, answered: bool) -> bool:
        return result.request is not None and not result.request.subject.startswith(_ABOUT_A_PLAN)


def _expects_a_plan(context: Context) -> bool:
    takes_one = any(registry.declared(gate).artifact == PLAN for gate in context.peers.in_step)
    return takes_one and context.plan is None and not context.bare


def _outline(plan: Plan) -> list[str]:
    # One line for each field, so that the agent's text cannot pose as another row of the outline.
    lines = [f"Goal: {_one_line(plan.goal)}"]
    for number, unit in enumerate(plan.ordered(), 1):
        after = f" (after {', '.join(unit.needs)})" if unit.needs else ""
        lines.append(f"{number}. {_one_line(unit.id + after)}")
        fields = {
            "writes": unit.writes,
            "tests": unit.tests,
            "REMOVES TESTS": unit.removes_tests,
            "done when": [unit.acceptance],
        }
        lines += (f"   {name}: {_one_line(', '.join(v))}" for name, v in fields.items() if v)
    return lines


def _one_line(text: str) -> str:
    return " ".join(text.split())
