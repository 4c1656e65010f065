"""Takes a sealed branch to main, and checks what `verify --range` promises on the way.

The third property is here: merging a branch that verifies undoes none of upstream's work, unless
the change that was reviewed shows it.
"""

import contextlib
import json
import tempfile
from pathlib import Path

from tests.journeys.model import advice, oracle, sample
from tests.journeys.model.team import attempt
from tests.journeys.model.world import Violation, content, git


def land(agent, random):
    """Returns how the branch reached main."""
    world, how = agent.world, []
    report, clone = _verify_branch(world)
    if not report["ok"]:
        _was_rightly_refused(world, report)
        world.git("fetch", "-q")
        world.judge_the_branch()
        agent.begin_again()
        advice.finish(agent)
        world.commit()
        report, clone = _verify_branch(world)
        if not report["ok"]:
            raise Violation("G11: a branch that was judged as a whole does not verify", str(report))
        how.append("judged again")
    if world.altered and not _changed_files(clone):
        # A rebase dropped all the work, so no seal may be said to match.
        if report["seals"]:
            raise Violation("G10: a seal matches a branch that has none of its work", str(report))
        return "lost by git"
    how += sorted({seal["match"] for seal in report["seals"]})
    how.append(_merge(world, random))
    oracle.is_true(world, clone)
    return ", ".join(how)


def _changed_files(clone):
    changed = git(clone, "diff", "--name-only", "origin/main...HEAD").splitlines()
    return [path for path in changed if not path.startswith(".modegate/seals/")]


def _verify(world, branch, span):
    """Returns the report, and the fresh clone that it was made in."""
    clone = Path(tempfile.mkdtemp(dir=world.folder), "clone")
    world.clone(clone)
    git(clone, "checkout", "-q", branch)
    with contextlib.chdir(clone):
        code, output = world.cli("verify", "--range", span, "--allow-rebase", "--json")
    report = json.loads(output) if code < 2 else {"ok": False, "problems": [output]}
    world.say(f"  verify --range {span} -> {report['problems'] or 'ok'}")
    return report, clone


def _verify_branch(world):
    world.git("push", "-qf", "origin", "work")
    return _verify(world, "work", "origin/main..HEAD")


def _was_rightly_refused(world, report):
    dirty = {path for trait in world.traits for path in sample.UNCOMMITTED.get(trait, ())}
    uncovered = set(report.get("uncovered", ()))
    if not uncovered or not (world.altered or uncovered <= dirty):
        raise Violation("G11: a sealed branch does not verify", str(report["problems"]))


def _merge(world, random):
    world.teammate_goes_to("main")
    before, way = content(world.teammate), random.choice(["--no-ff", "--squash"])
    start = git(world.teammate, "rev-parse", "HEAD").strip()
    if not attempt(world.teammate, "merge", "--no-commit", way, "origin/work"):
        return "held by a conflict"
    git(world.teammate, "commit", "-qm", "Land the work", "--allow-empty")
    git(world.teammate, "push", "-q", "origin", "main", ":work")
    _undoes_nothing_unseen(world, before, content(world.teammate))
    if not (report := _verify(world, "main", f"{start}..HEAD")[0])["ok"]:
        raise Violation("G11: a branch that verified does not verify on main", str(report))
    return f"merged with {way}"


def _undoes_nothing_unseen(world, before, after):
    diffs = [review.diff.splitlines() for review in world.reviews if review.approves]
    for edit in world.pushed:
        if not edit.holds_in(before.get(edit.path)) or edit.holds_in(after.get(edit.path)):
            continue
        sign, text = ("-", edit.new) if edit.new else ("+", after[edit.path])
        line = text.splitlines()[0]
        if not any(each[:1] == sign and line in each for diff in diffs for each in diff):
            raise Violation("upstream's work is undone, and no reviewer was shown that", str(edit))
