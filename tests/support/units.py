"""A plan whose units the driver builds at once, with shell scripts for their agents.

A unit's script can read `$U`, its id, and `$TRY`, which counts its agents.
"""

from orchestrator.journal import events
from tests.support.driver import MODES, step
from tests.support.project import ok

WRITE = 'echo "$U" > "$U.txt"'
_PRELUDE = """\
U=$MODEGATE_UNIT; echo "$U" >> "$STAGE/units"; TRY=$(grep -cx "$U" "$STAGE/units")
pwd > "$STAGE/$U.cwd"
"""
_MODES = {
    "draft": {"tools": {"safe": ["filesystem.read"]}, "verify": ["plan"]},
    "build": {
        "tools": {
            "safe": ["filesystem.read", "filesystem.write($plan)", "filesystem.write($tmp)"],
            "confirm": ["filesystem.write"],
        },
        "verify": ["scope"],
    },
}


def unit(id, *needs, writes=None):
    return {"id": id, "needs": [*needs], "writes": writes or [f"{id}.txt"], "acceptance": "Done"}


def begin(stage, units, check=None, *, later=None, workflow=None, **keys):
    """Starts a run, and takes it to step `code`."""
    code = step("build", "plan", check=check, **{"each_unit": True, "parallel": True, **keys})
    steps = {"plan": step("draft"), "code": code, **(later or {})}
    project = stage.project
    project.define({**MODES, **_MODES}, {"flow": {"steps": steps, **(workflow or {})}})
    project.start("flow", "Build it")
    ok(project.agent.mode("submit", name="plan", artifact={"goal": "Build it", "units": units}))
    ok(project.agent.mode("set", name="code"))


def scripts(default=WRITE, **by_unit):
    """The script of step `code`."""
    cases = "".join(f"{name}) {script}\n;;\n" for name, script in by_unit.items())
    return f'{_PRELUDE}case "$U" in\n{cases}*) {default}\n;;\nesac'


def drive(stage, *options, default=WRITE, **by_unit):
    stage.cast(code=scripts(default, **by_unit))
    return stage.resume("--agent-command", stage.command, *options)


def started(stage):
    return [event.unit for event in stage.project.events(events.AgentStarted.TYPE)]


def merged(stage):
    return [event.unit for event in stage.project.events(events.UnitFinished.TYPE) if event.merged]


def most_at_once(stage):
    now = most = 0
    for event in stage.project.events():
        now += isinstance(event, events.AgentStarted) - isinstance(event, events.AgentExited)
        most = max(most, now)
    return most


def left_behind(stage):
    """Worktrees, on disk or in git's list, and processes."""
    project = stage.project
    listed = project.git("worktree", "list", "--porcelain").count("worktree ") - 1
    folders = list(project.root.parent.glob("*.worktrees"))
    return [*["a listed worktree"] * listed, *folders, *stage.survivors()]
