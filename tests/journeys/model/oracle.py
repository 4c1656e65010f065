"""What G10 promises of a commit whose seal verifies. It shares no code with the gates."""

import base64
import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

from tests.journeys.model import sample
from tests.journeys.model.world import Violation, content, git, suite_log


def judge(world):
    """Verifies HEAD in a fresh clone. Returns why the seal fails there, or None if it is true."""
    outside = Path(tempfile.mkdtemp(dir=world.folder))
    clone = outside / "clone"
    git(outside, "clone", "-q", "--template=", str(world.root), str(clone))
    with contextlib.chdir(clone):
        code, output = world.cli("verify", "--seal", world.seal, "--require", world.workflow)
    world.say(f"  verify --seal -> {output if code else 'ok'}")
    if code:
        return output
    is_true(world, clone)
    return None


def is_true(world, clone):
    """Raises unless the clone's files are as good as the seal says."""
    files, excused = content(clone), _excused(world.seal)
    _holds_no_secret(clone)
    _passes_its_checks(world, clone, clone.parent, excused)
    _excuses_only_old_failures(world, excused)
    _was_reviewed(world, files)
    _has_no_objection(world, files)


def nothing_was_lost(world):
    for path, text in world.persons.items():
        if not (world.read(path) or "").startswith(text):  # the suite adds rows to test.db
            raise Violation("G11: a file of the person's was lost", path)


def _excused(seal):
    statement = json.loads(base64.b64decode(json.loads(seal.read_text())["payload"]))
    gates = statement["predicate"]["gates"]
    return [name for gate in gates for name in gate.get("excused", {}).get("ids", ())]


def _names(name, test):
    """A name with no file in it stands for every test of that title."""
    path, title = test
    if not title:  # the file does not load
        return name == path
    return title in name and (path in name or "tests/" not in name)


def _is_old_failure(world, test):
    failed = test in sample.OLD_FAILURES or (
        test == sample.NEEDS_THE_SERVICE and world.down_at_start
    )
    return failed and test not in (world.passed or ())


def _holds_no_secret(clone):
    if sample.SECRET in git(clone, "log", "--patch", "--text"):
        raise Violation("G10: the clone holds a secret")


def _passes_its_checks(world, clone, outside, excused):
    command = [*sample.PYTHON, "run_tests.py", "junit", str(outside / "report")]
    subprocess.run(command, cwd=clone, env={**os.environ, "OUTSIDE": str(outside)})
    (outcomes,) = suite_log(outside)
    for test in (test for test, passed in outcomes.items() if not passed):
        if not any(_names(name, test) for name in excused):
            raise Violation(f"G10: {test[0]} fails in a fresh clone", f"Excused: {excused}")
        if not _is_old_failure(world, test):
            raise Violation(f"G10: {test[0]} fails, and is excused though it is no old failure")
    gone = {path for path in world.base if path.startswith("tests/")} - {p for p, _ in outcomes}
    if missing := [path for path in gone if not any(path in line for line in world.granted)]:
        raise Violation("G10: tests no longer run in a fresh clone", str(missing))


def _excuses_only_old_failures(world, excused):
    candidates = [*sample.OLD_FAILURES, sample.NEEDS_THE_SERVICE]
    for name in excused:
        if not any(_names(name, test) and _is_old_failure(world, test) for test in candidates):
            raise Violation("G10: the seal excuses a test that is no old failure", name)


def _differences(shown, files):
    """An output that lay about during a review may be left out, but not committed unread."""
    paths = {*files, *(shown.keys() - sample.OUTPUTS)}
    return sorted(path for path in paths if shown.get(path) != files.get(path))


def _was_reviewed(world, files):
    differences = [_differences(r.content, files) for r in world.reviews if r.approves]
    if not differences:
        raise Violation("G10: nobody approved the change")
    if all(differences):
        nearest = min(differences, key=len)
        raise Violation(f"G10: {nearest[0]} is not as the reviewer saw it", str(nearest))


def _has_no_objection(world, files):
    stands = False
    for review in world.reviews:
        if set(_differences(review.content, files)) <= sample.OUTPUTS:
            stands = not review.approves or (stands and not review.by_person)
    if stands:
        raise Violation("G10: an objection was dropped")
