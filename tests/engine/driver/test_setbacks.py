"""Failed gates, reviews and people's answers: whose turn it is next."""

import pytest

from tests.support.driver import REQUEST_CHANGES, first_then, step, submit
from tests.support.project import APPROVE, PLAN, cli

pytestmark = pytest.mark.slow

REVIEWED = {"code": step("build"), "review": step("judge", "code")}
EDIT = 'echo "$N" >> notes.txt'


def test_a_failed_gate_is_retried_with_its_reason_up_to_attempts(stage):
    stage.define({"a": step("build", check="echo 'error: no file'; test -f ok", attempts=2)})
    ran = stage.run(a='[ "$N" != 3 ] || touch ok')
    assert ran.code == 1
    assert "Step a failed after 2 attempts" in ran.out and "error: no file" in ran.out
    assert "error: no file" not in stage.prompt("a", 1)
    assert "error: no file" in stage.prompt("a", 2)
    assert stage.resume().code == 0
    assert "error: no file" in stage.prompt("a", 3)


def test_a_gate_error_is_not_retried_and_its_agent_is_not_run_again(stage, project):
    stage.define({"a": step("build", check="no-such-program")})
    ran = stage.run(a=EDIT)
    assert ran.code == 1
    assert "check could not check" in ran.out and "modegate waive check" in ran.out
    project.waive("check", "Not installed")
    assert stage.resume().code == 0
    assert stage.steps == ["a"]


def test_a_gate_that_keeps_editing_files_stops_the_driver(stage):
    stage.define({"a": step("build", check="echo '#' >> calc.py")})
    ran = stage.run(a=EDIT)
    assert (ran.code, stage.steps) == (1, ["a"])
    assert "Files changed while the gates ran" in ran.out


def test_a_scanner_in_a_read_only_step_sends_the_run_to_the_nearest_writer(stage):
    scan = step("look", "read", check="! grep -Hn LEAK notes.txt")
    writers = {"first": step("build"), "code": step("build", "first")}
    stage.define({**writers, "read": step("look", "code"), "scan": scan})
    ran = stage.run(code=first_then("echo LEAK > notes.txt", "echo fine > notes.txt"))
    assert ran.code == 0, ran.out
    assert stage.steps == ["first", "code", "read", "scan", "code", "read", "scan"]
    assert "notes.txt:1:LEAK" in stage.prompt("code", 2)


def test_past_max_rework_a_person_decides(stage, project):
    stage.define(REVIEWED, max_rework=1)
    ran = stage.run(code=EDIT, review=submit("verdict", REQUEST_CHANGES))
    assert ran.code == 3 and "max_rework" in ran.out
    assert stage.steps == ["code", "review"] * 2
    project.reject(reason="Enough")
    refused = stage.resume()
    assert refused.code == 1 and "Enough" in refused.out
    stage.cast(code=EDIT, review=submit("verdict", APPROVE))
    project.approve()
    assert stage.resume().code == 0
    assert stage.steps == ["code", "review"] * 3


def test_a_reviewer_that_submits_nothing_is_retried_and_no_writer_is(stage):
    stage.define(REVIEWED)
    ran = stage.run(code=EDIT)
    assert (ran.code, stage.steps) == (1, ["code", "review", "review", "review"])
    assert "no verdict has been submitted" in ran.out


def test_g1_a_write_in_a_read_only_step_is_not_passed_on_as_rework(stage):
    stage.define({"code": step("build"), "read": step("look", "code", attempts=1)})
    ran = stage.run(read="touch stray.py")
    assert (ran.code, stage.steps) == (1, ["code", "read"])
    assert "stray.py" in ran.out and "Adopt changes" in ran.out


def test_a_rejected_plan_goes_back_to_the_planner_with_the_reason(stage, project):
    stage.define({"plan": step("draft", attempts=1)})
    revised = submit("plan", {**PLAN, "goal": "Add double, and document it"})
    assert stage.run(plan=first_then(submit("plan", PLAN), revised)).code == 3
    project.reject(reason="Document it too")
    again = stage.resume()
    assert again.code == 3 and "and document it" in again.out
    assert "Document it too" in stage.prompt("plan", 2)


def test_a_person_who_rejects_the_work_sends_it_back_to_the_writer(stage, project):
    stage.define({"code": step("build"), "sign": {**step("look", "code"), "gates": ["approval"]}})
    assert stage.run(code=EDIT).code == 3
    project.reject(reason="Too terse")
    assert stage.resume().code == 3
    assert "Too terse" in stage.prompt("code", 2)


def test_g4_a_review_that_a_later_step_made_stale_is_done_again(stage):
    stage.define({**REVIEWED, "docs": step("build", "review")})
    ran = stage.run(code=EDIT, review=submit("verdict", APPROVE), docs="date +%N >> README.md")
    assert ran.code == 0, ran.out
    assert stage.steps == ["code", "review", "docs", "review"]


def test_reviews_that_keep_making_each_other_stale_come_to_an_end(stage, project):
    project.define(
        {"meddle": {"tools": {"safe": ["filesystem.read"]}, "verify": ["verdict", "unchanged"]}}
    )
    stage.define({name: step("meddle", attempts=1, skip=["unchanged"]) for name in "ab"})
    meddle = f"{EDIT}; {submit('verdict', APPROVE)}"
    ran = stage.run("flow", "--jobs", "1", a=meddle, b=meddle)
    assert ran.code == 1 and "The code keeps changing" in ran.out


def test_g4_an_earlier_gate_that_fails_at_the_finish_goes_to_the_last_writer(stage):
    steps = {"code": step("build", check="test ! -e bad"), "docs": step("build", "code")}
    stage.define({**steps, "end": step("look", "docs")})
    assert stage.run(docs=first_then("touch bad", "rm bad")).code == 0
    assert stage.steps == ["code", "docs", "end", "docs", "end"]
    assert "test ! -e bad" in stage.prompt("docs", 2)


def test_a_rework_stops_the_siblings_before_the_writer_starts(stage):
    scan = step("look", "code", check="grep -q 2 notes.txt")
    stage.define({"code": step("build"), "scan": scan, "slow": step("look", "code")})
    ran = stage.run(
        code=f'{EDIT}; ! kill -0 "$(cat "$STAGE/pid")"',
        scan="await pid",
        slow=first_then('echo $$ > "$STAGE/pid"; sleep 60', "true"),
    )
    assert ran.code == 0, ran.out
    problems = [(data["step"], data["problem"]) for data in stage.exits() if data["problem"]]
    assert problems == [("slow", "was stopped, as the run left its step")]


def test_a_rework_waits_for_a_branch_that_it_does_not_reopen(stage):
    scan = step("look", "code", check="grep -q 2 notes.txt")
    stage.define({"code": step("build"), "scan": scan, "aside": step("look")})
    ran = stage.run(code=EDIT, aside="sleep 1")
    assert ran.code == 0, ran.out
    assert stage.steps.count("aside") == 1
    moves = stage.moves()
    assert moves.index(("rework", "scan")) < moves.index(("complete", "aside"))


def test_a_pending_write_waits_for_a_person_and_the_next_agent_may_make_it(stage, project):
    project.define({"ask": {"tools": {"confirm": ["filesystem.write"]}}})
    stage.define({"a": step("ask", check="test -f new.txt")})
    call = (
        '{"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "%s", "tool_name": "Write", '
    )
    call += '"tool_input": {"file_path": "new.txt", "content": "%s"}}'
    write = (
        f"""printf '{call}' "$PWD" "$N" | modegate hook claude-code | grep deny || touch new.txt"""
    )
    ran = stage.run(a=write)
    assert (ran.code, stage.steps) == (3, ["a"])
    assert "new.txt" in ran.out
    assert cli("approve").code == 0
    assert stage.resume().code == 0
    assert "Granted: Allow one Write call" in stage.prompt("a", 2)
