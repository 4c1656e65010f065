"""`approval`: a person agreed to this very plan, or with no plan, to this very tree (G5)."""

from orchestrator.definitions.artifacts import Plan
from orchestrator.gates.changes import described
from orchestrator.gates.protocol import Context, Gate, Options, Request, Result
from orchestrator.gates.wording import counted


class ApprovalGate(Gate[Options]):
    needs_person = True
    recheck = "never"
    needs_tree = False

    def check(self, context: Context) -> Result:
        if submissions := context.submissions.get("plan"):
            plan = Plan.model_validate(submissions[-1].artifact)
            request = Request(f"plan:{submissions[-1].digest}", "Approve the plan", _outline(plan))
        elif "plan" in context.peers and context.plan is None and not context.bare:
            return Result("failed", "there is no plan to approve yet; submit one first")
        else:
            request = tree_request(context, self.name, "Approve the work as it stands")
        return answer_to(request, context)


def tree_request(context: Context, gate: str, title: str) -> Request:
    changes = context.worktree.changes(context.base_tree, context.tree) if context.tree else {}
    heading = f"{counted(len(changes), 'file')} changed since the run began."
    lines = [heading, *(f"  {line}" for line in described(changes))] if context.tree else []
    return Request(f"{gate}:{context.tree}", title, lines)


def answer_to(request: Request, context: Context) -> Result:
    """A rejection keeps the request open, so that the person can change their mind."""
    reply = context.replies.get(request.subject)
    if reply is None:
        how = "Ask the user to run `modegate approve` or `modegate reject`, and end your turn."
        return Result("waiting", f"a person is asked: {request.title}", [how], request=request)
    if reply.granted:
        return Result("passed", f"approved by {reply.actor}", facts={"by": reply.actor})
    summary = f"rejected by {reply.actor}: {reply.reason or 'no reason given'}"
    return Result("failed", summary, ["Revise it, then ask again."], request=request)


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
