"""`scope`: every change since the run began was planned, or allowed by a person (G1, G6)."""

from orchestrator.gates.abilities import PerUnit
from orchestrator.gates.changes import PatternIndex, allowed_among, described, refusal, unadopted
from orchestrator.gates.protocol import Context, Gate, Options, Result
from orchestrator.gates.wording import counted
from orchestrator.policy.paths import RunPaths


class ScopeGate(Gate[Options], PerUnit):
    depends_on = ("plan", "answers")

    def check(self, context: Context) -> Result:
        run_paths = RunPaths(context.root, context.home, context.config)
        planned = PatternIndex(context.plan.files if context.plan else ["**"])
        changes = unadopted(context, context.base_tree)
        allowed = allowed_among(context, changes)
        stray, lines = {}, []
        for (path, content), shown in zip(changes.items(), described(changes), strict=True):
            if run_paths.protected(str(context.root / path)):
                lines.append(f"{shown}: protected, so only a person may change it")
            elif not (any(planned.covering(path)) or path in allowed):
                lines.append(f"{shown}: not in the approved plan")
            else:
                continue
            stray[path] = content
        if not stray:
            return Result("passed", f"{counted(len(changes), 'file')} changed, all within scope")
        summary = f"{counted(len(stray), 'file')} changed out of scope"
        replan = ", or go back and submit a plan that names the files" if context.plan else ""
        return refusal(context, summary, stray, lines, f"Undo these changes{replan}.")
