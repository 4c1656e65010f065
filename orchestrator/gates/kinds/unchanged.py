"""`unchanged`: a read-only step left the tree as it found it, whichever tool was used (G1)."""

from orchestrator.gates.abilities import AssignsFault, ChecksEdits
from orchestrator.gates.changes import allowed_among, described, refusal, unadopted
from orchestrator.gates.protocol import Context, Gate, Options, Result
from orchestrator.gates.wording import counted


class UnchangedGate(Gate[Options], AssignsFault, ChecksEdits):
    recheck = "never"
    depends_on = ("answers",)

    @classmethod
    def faults_the_code(cls, result: Result, answered: bool) -> bool:
        return False  # the step's own agent made the changes

    def check(self, context: Context) -> Result:
        changes = unadopted(context, context.entry_tree)
        allowed = allowed_among(context, changes)
        changes = {path: id_ for path, id_ in changes.items() if path not in allowed}
        if not changes:
            vouched = "" if context.tree == context.entry_tree else " without a person's consent"
            return Result("passed", f"no file has changed in this step{vouched}")
        summary = f"{counted(len(changes), 'file')} changed during this read-only step"
        remedy = "Go back to a step that may write, or ask the user to undo the changes."
        return refusal(context, summary, changes, described(changes), remedy)
