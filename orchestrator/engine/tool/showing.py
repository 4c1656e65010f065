"""`mode(diff)`: the change, with what a reviewer needs beside it."""

from orchestrator.engine import diffs
from orchestrator.engine.moves.base import follow_base
from orchestrator.engine.run import briefing
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.state import Run
from orchestrator.engine.tool import results
from orchestrator.engine.tool.results import Json
from orchestrator.gates.wording import counted
from orchestrator.policy.decide import judge
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.tools import Call

MAX_PATCH = 30_000  # characters; hosts cut a tool's result that is much longer
MAX_FILES = 200


def show_change(engine: Engine, run: Run, mode: str, actor: str, below: str) -> Json:
    if not run.base_tree:
        return results.error("verification_failed", "Outside git, a run has no change to show.")
    run, followed = follow_base(engine, run, actor)
    if not followed.ok:
        return results.refusal(followed)
    run_paths = RunPaths(run.root, engine.home, run.snapshot["config"])

    def may_read(path: str) -> bool:
        call = Call("read_file", {"file_path": path}, run.root)
        return judge(call, run.snapshot, mode, run_paths, None).verdict in ("allow", "warn")

    diff = diffs.of_worktree(engine, run, below, may_read)
    patch, whole = diff.within(MAX_PATCH)
    where = f" at {below}" if below else ""
    lines = [f"The change has {counted(len(diff.files), 'file')}{where}, committed or not."]
    if len(diff.files) > MAX_FILES:
        lines.append(f"The first {MAX_FILES} are listed.")
    if not whole and len(diff.files) > 1:
        lines.append('The patch is cut short. For the rest, give each file or folder as "name".')
    elif not whole:
        lines.append("The patch is cut short. For the rest, read the file.")
    if diff.withheld:
        lines.append(f"This mode may not read: {', '.join(diff.withheld[:MAX_FILES])}.")
    return results.success(
        {
            "message": " ".join(lines),
            "base": diff.base,
            "task": briefing.task(run),
            "plan": run.plan and run.plan.artifact,
            "files": list(diff.files[:MAX_FILES]),
            "diff": patch,
            **results.gate_results(followed),
        }
    )
