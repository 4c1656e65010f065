import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.audit.verifying import export_file
from orchestrator.audit.verifying.verification import verify_file
from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from tests.audit import runs
from tests.audit.runs import exported, rechained, saved
from tests.support.project import APPROVE, PLAN, cli, code_of, ok

pytestmark = pytest.mark.slow


@pytest.fixture
def lines(quick):
    return exported(runs.finished(quick))


def last(lines, type, **data):
    return [e for e in lines if e["type"] == type and data.items() <= e["data"].items()][-1]


def first(lines, type, **data):
    return last(lines[::-1], type, **data)


def test_an_honest_run_verifies_in_the_store_and_as_a_file(lines, tmp_path):
    assert all(list(e) == ["seq", "type", "time", "actor", "data", "prev", "hash"] for e in lines)
    for arguments in ([], ["--file", saved(tmp_path, lines)]):
        result = cli("verify", *arguments, "--json")
        assert (result.code, result.json["events"]) == (0, len(lines))
        assert (result.json["state"], result.json["signer"]) == ("finished", "this machine")


def test_g8_every_edit_drop_swap_and_cut_fails_at_its_event(lines, tmp_path):
    for at, line in enumerate(lines):
        before, after = lines[:at], lines[at + 1 :]
        edits = {
            "actor": "person:other",
            "time": "2001-01-01T00:00:00.000Z",
            "data": {**line["data"], "added": True},
        }
        damaged = [[*before, {**line, key: value}, *after] for key, value in edits.items()]
        damaged += [before + after, before]
        damaged += [[*before, after[0], line, *after[1:]]] if after else []
        for record in damaged:
            result = verify_file(saved(tmp_path, record))
            assert (result.ok, result.bad_event) == (False, at + 1)


def skip_a_step(lines):
    first(lines, "transition.fired")["data"].update(to="judge", mode="judge")


def drop_evidence(lines):
    lines.remove(first(lines, "gate.checked", gate="adds", status="passed"))


def drop_a_recheck(lines):
    lines.remove(last(lines, "gate.checked", gate="adds"))


def move_on_a_failure(lines):
    first(lines, "gate.checked", gate="adds", status="passed")["data"]["status"] = "failed"


def use_stale_evidence(lines):
    last(lines, "gate.checked", gate="verdict")["data"]["tree"] = "f" * 40


def claim_a_waiver(lines):
    first(lines, "gate.checked", gate="adds", status="passed")["data"]["status"] = "waived"


def approve_as_the_agent(lines):
    last(lines, "approval.granted")["actor"] = "agent:agent"


def drop_the_approval(lines):
    lines.remove(last(lines, "approval.granted"))


def review_own_work(lines):
    last(lines, "artifact.submitted")["actor"] = "agent:agent"


def review_own_work_unnoted(lines):
    review_own_work(lines)
    lines.remove(last(lines, "author.noted"))


def reopen_nothing(lines):
    last(lines, "transition.fired", kind="rework")["data"]["reopened"] = []


def finish_with_no_transition(lines):
    del lines[-3:-1]


def loosen_the_rules(lines):
    lines[0]["data"]["snapshot"]["workflow"]["steps"]["build"]["gates"] = []


def leave_a_gate_out(lines):
    lines[0]["data"]["left_out"] = {"adds": "Too slow"}


def go_on_after_closing(lines):
    lines.append({**last(lines, "call.allowed"), "seq": 0})


@pytest.mark.parametrize(
    ("forge", "says"),
    [
        (skip_a_step, "allow no 'ahead' move from think to judge"),
        (drop_evidence, "no evidence for gate adds of build"),
        (drop_a_recheck, "no evidence for gate adds of build"),
        (move_on_a_failure, "gate adds of build ended failed"),
        (use_stale_evidence, "checked on another tree"),
        (claim_a_waiver, "nobody had waived"),
        (approve_as_the_agent, "only a person"),
        (drop_the_approval, "no person had approved"),
        (review_own_work, "no independent reviewer"),
        (review_own_work_unnoted, "no independent reviewer"),
        (reopen_nothing, "reopens the wrong steps"),
        (finish_with_no_transition, "no transition finished it"),
        (loosen_the_rules, "do not match their digest"),
        (leave_a_gate_out, "cannot leave gates out"),
        (go_on_after_closing, "the run had closed"),
    ],
)
def test_g8_an_unlawful_record_fails_though_the_real_key_signed_it(lines, tmp_path, forge, says):
    assert rechained(lines, state_home()) == lines
    forge(lines)
    result = cli("verify", "--file", saved(tmp_path, rechained(lines, state_home())))
    assert result.code == 1
    assert says in result.out


def test_g8_a_lawful_rewrite_fails_on_the_signature(lines, tmp_path):
    lines.remove(last(lines, "call.denied"))
    result = verify_file(saved(tmp_path, rechained(lines)))
    assert result.bad_event == len(lines)
    assert "signature is for another record" in result.problem


def test_g8_a_null_reason_for_not_signing_excuses_no_signature(lines, tmp_path):
    lines[-1]["actor"] = "person:forger"
    lines[-1]["data"]["unsigned"] = None
    result = verify_file(saved(tmp_path, rechained(lines)))
    assert (result.ok, result.bad_event) == (False, len(lines))


def test_g8_another_key_is_named_in_a_file_and_fails_in_the_store(quick, tmp_path):
    run, other = runs.waived(quick), str(tmp_path / "other")
    forged = rechained([e for e in exported(run) if e["type"] != "gate.waived"], other)
    file = saved(tmp_path, forged)
    assert "anyone could have made both" in cli("verify", "--file", file).out
    assert cli("verify", "--file", file, "--key", signing.public_key_path(state_home())).code == 1
    runs.rewrite(run, forged)
    assert "not this machine's" in cli("verify").out
    assert cli("verify", "--key", signing.public_key_path(other)).code == 0


def test_an_open_run_needs_the_flag_only_as_a_file(quick, tmp_path):
    file = saved(tmp_path, exported(runs.held(quick)))
    assert cli("verify").code == cli("verify", "--file", file, "--open").code == 0
    assert "add --open" in cli("verify", "--file", file).out


@pytest.mark.parametrize(
    ("statement", "says"),
    [
        (
            "UPDATE events SET actor = 'person:x' WHERE seq = 3",
            "Event 3 (call.denied): it was chan",
        ),
        ("UPDATE events SET data = '{' WHERE seq = 3", "event 3 of run"),
        ("UPDATE events SET data = '{}' WHERE seq = 1", "Event 1"),
        ("DELETE FROM events WHERE seq = 3", "Event 3 is missing"),
        ("DELETE FROM events WHERE seq > 9", "stops after event 9"),
        ("UPDATE runs SET task = 'Something else'", "about its task"),
        ("UPDATE runs SET state = 'finished'", "about its state"),
        ("UPDATE runs SET position = json_set(position, '$.mode', 'poke')", "about its position"),
    ],
)
def test_g8_a_changed_store_fails_and_can_still_be_read(quick, statement, says):
    run = runs.held(quick)
    runs.tamper(statement)
    result = cli("verify", run)
    assert result.code == 1
    assert says in result.out
    assert says in cli("show", run).out
    assert "fails verification" in cli("report", run, "--format", "html").out


def test_g8_a_plan_from_a_detour_needs_its_evidence_though_no_file_changed(quick, tmp_path):
    quick.define({"poke": {"verify": ["plan", "approval"]}})
    run, agent = runs.held(quick), quick.agent
    ok(agent.mode("set", name="poke"))
    ok(agent.mode("submit", name="plan", artifact=PLAN))
    assert code_of(agent.mode("set", name="build")) == "approval_required"
    quick.approve()
    ok(agent.mode("set", name="build"))
    lines = exported(run)
    assert verify_file(saved(tmp_path, lines), allow_open=True).ok
    drop_the_approval(lines)
    result = verify_file(saved(tmp_path, rechained(lines)), allow_open=True)
    assert "no person had approved" in result.problem


def test_detours_waivers_and_agreed_reworks_are_lawful(quick, tmp_path):
    run, agent = runs.held(quick), quick.agent
    for change in (None, runs.GOOD):
        ok(agent.mode("set", name="poke"))
        quick.edit({"calc.py": change} if change else {})
        ok(agent.mode("set", name="build"))
    quick.waive("adds", "Checked by hand")
    for step in ("judge", "build", "judge"):
        ok(agent.mode("set", name=step))
    assert code_of(agent.mode("set", name="build")) == "rework_limit"
    quick.approve()
    for step in ("build", "judge"):
        ok(agent.mode("set", name=step))
    ok(quick.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(agent.mode("clear"))
    assert cli("verify", run).code == 0
    lines = exported(run)
    lines.remove(last(lines, "approval.granted"))
    assert "no person agreed" in verify_file(saved(tmp_path, rechained(lines))).problem


def test_bare_runs_and_a_recovery_are_lawful(quick):
    quick.set_mode("think")
    quick.set_mode("poke")
    ok(quick.agent.mode("start", name="quick"))
    quick.abort()
    ok(quick.agent.mode("set", name="build"))
    listed = cli("runs", "--json").json
    assert [cli("verify", run["id"]).code for run in listed] == [0, 0, 0, 0]
    runs.tamper("DELETE FROM runs")
    assert "Released from" in cli("abort").out
    assert cli("verify").code == cli("show").code == 0


def test_an_export_as_people_save_it_still_verifies(lines, tmp_path):
    text = "\r\n\r\n".join(json.dumps(line, sort_keys=True, ensure_ascii=False) for line in lines)
    file = tmp_path / "my éxport.jsonl"
    file.write_bytes(text.encode("utf-8-sig"))
    assert cli("verify", "--file", file).code == 0


def test_a_file_that_is_no_export_gets_a_message(lines, tmp_path, monkeypatch):
    whole = saved(tmp_path, lines).read_bytes()
    monkeypatch.setattr(export_file, "MAX_LINE_BYTES", 200_000)
    for content, says in [
        (b"", "no events"),
        (whole[:-20], f"Line {len(lines)} is cut off"),
        (whole.decode().encode("utf-16"), "not UTF-8"),
        (b"[" * 100_000, "Line 1"),
        (b"[" * 300_000, "over the limit"),
        (b"[1]\n", "not an event"),
        (whole.replace(b'{"seq": 2,', b'{"note": "x", "seq": 2,'), "Line 2 is not an event"),
        (whole.replace(b'{"seq": 2,', b'{"actor": "x", "seq": 2,'), "a key appears twice"),
        (whole.replace(b'"dirty": []', b'"dirty": NaN'), "malformed"),
    ]:
        (tmp_path / "file").write_bytes(content)
        result = cli("verify", "--file", tmp_path / "file")
        assert (result.code, result.err) == (1, "")
        assert says in result.out
    assert cli("verify", "--file", tmp_path / "absent").code == 2
    assert cli("verify", "--file", tmp_path / "file", "--key", tmp_path / "file").code == 2
    assert cli("verify", "--rerun").code == cli("verify", "abc", "--file", "x").code == 2


def test_data_of_any_shape_is_judged_and_shown_without_a_crash(lines, tmp_path):
    run = lines[0]["data"]["run"]
    spots = [(n, key) for n, line in enumerate(lines) for key in line["data"]]
    spots = [(n, key) for n, key in spots if key not in ("evidence", "request", "plan")]

    @settings(max_examples=60)
    @given(st.sampled_from(spots), st.sampled_from([None, 7, "x", [], [7], {"x": []}]))
    def check(spot, value):
        changed = copy.deepcopy(lines)
        changed[spot[0]]["data"][spot[1]] = value
        runs.rewrite(run, rechained(changed))
        result = cli("verify", run)
        assert (result.code, result.err) == (0 if changed == lines else 1, "")
        for command in (["show"], ["report", "--format", "html"], ["export", "--format", "csv"]):
            assert cli(*command, run).err == ""

    check()


def test_the_exported_seal_verifies_against_the_commit(lines, quick, tmp_path):
    seal = tmp_path / "seal.json"
    cli("export", "--format", "seal", "--output", seal)
    assert "is not the tree that was sealed" in cli("verify", "--seal", seal).out
    quick.commit()
    assert cli("verify", "--seal", seal, "--require", "quick", "--json").json["ok"]
    assert "Granted by person:" in cli("verify", "--seal", seal).out
