"""A request for changes stands, and one answer grants one request (G5, G10)."""

import pytest

from tests.support.project import APPROVE, CHANGE, cli, code_of, ok

MODES = {"work": {"default_action": "allow"}, "look": {"tools": {"safe": ["filesystem.read"]}}}
FINDING = {"id": "f1", "severity": "critical", "path": "calc.py", "message": "It overflows"}
OBJECT = {"verdict": "request_changes", "summary": "Not yet"}
CRITICAL = {**APPROVE, "findings": [FINDING]}


def in_review(project, *gates):
    steps = {"work": {}, "look": {"needs": ["work"], "gates": [*(gates or ["verdict"]), "seal"]}}
    project.define(MODES, {"flow": {"steps": steps}})
    project.start("flow")
    project.edit(CHANGE)
    ok(project.agent.mode("set", name="look"))


def review(project, verdict, by="reviewer"):
    return ok(project.session(by).mode("submit", artifact=verdict)).output["message"]


def rework(project, files):
    ok(project.agent.mode("set", name="work"))
    project.edit(files)
    ok(project.agent.mode("set", name="look"))


def refusal(project):
    result = project.agent.mode("clear")
    assert code_of(result) == "verification_failed"
    return result.error["message"]


@pytest.mark.parametrize("second", ["reviewer", "another"])
def test_g10_no_later_verdict_on_the_same_files_clears_an_objection(project, second):
    in_review(project)
    review(project, OBJECT)
    assert "An earlier request for changes stands" in review(project, APPROVE, second)
    assert "agent:reviewer requests changes: Not yet" in refusal(project)
    rework(project, {})
    review(project, APPROVE, second)
    assert "Not yet" in refusal(project)


def test_g10_author_and_reviewer_are_shown_an_objection_until_it_is_answered(project):
    def notes(session):
        told = session.mode("current").output["notes"]
        return "\n".join(note for note in told if not note.startswith("The change, on"))

    in_review(project)
    review(project, {**OBJECT, "findings": [FINDING, {**FINDING, "id": "f2", "severity": "major"}]})
    review(project, APPROVE, "another")
    assert all(text in notes(project.agent) for text in ("Not yet", "f1 (critical)", "f2 (major)"))
    rework(project, {"README.md": "Elsewhere"})
    assert "f2 (major) calc.py: It overflows" in notes(project.session("third"))
    review(project, APPROVE, "third")
    assert notes(project.agent) == "f1 (critical) calc.py: It overflows"
    review(project, {**APPROVE, "resolves": ["f1"]}, "third")
    assert notes(project.agent) == ""


def test_g10_a_critical_finding_is_not_resolved_on_the_files_that_it_is_about(project):
    in_review(project)
    review(project, CRITICAL)
    review(project, {**APPROVE, "resolves": ["f1"]}, "another")
    assert "It overflows" in refusal(project)
    rework(project, {"README.md": "Elsewhere"})
    assert "still open:\nf1 (critical) calc.py: It overflows" in review(project, APPROVE, "another")
    assert "1 critical finding still open" in refusal(project)
    review(project, {**APPROVE, "resolves": ["f1"]}, "another")
    ok(project.agent.mode("clear"))


@pytest.mark.parametrize("objection", [OBJECT, CRITICAL])
def test_g10_an_objection_returns_with_the_files_that_it_was_about(project, objection):
    in_review(project)
    review(project, objection)
    rework(project, {"calc.py": "mended = 1\n"})
    review(project, {**APPROVE, "resolves": [f["id"] for f in objection.get("findings", [])]})
    ok(project.agent.mode("verify"))
    rework(project, CHANGE)
    review(project, APPROVE, "another")
    assert "overrule it with `modegate approve`" in refusal(project)


def test_g10_an_objection_stands_after_its_reviewer_becomes_an_author(project):
    in_review(project)
    review(project, OBJECT)
    ok(project.agent.mode("set", name="work"))
    project.edit(CHANGE, project.reviewer)
    ok(project.agent.mode("set", name="look"))
    review(project, APPROVE, "another")
    assert "Not yet" in refusal(project)


def test_g11_a_person_overrules_the_objections_that_they_were_shown(project):
    in_review(project)
    review(project, OBJECT)
    [asked] = project.approve()
    assert asked["title"].startswith("Overrule the review")
    assert asked["lines"][0] == "agent:reviewer requests changes: Not yet"
    ok(project.agent.mode("verify"))
    review(project, {**OBJECT, "summary": "Nor this"}, "another")
    assert "Nor this" in refusal(project)
    project.approve()
    seal = ok(project.agent.mode("clear")).output["seal"]
    project.commit()
    assert cli("verify").code == 0
    assert "Overrule the review" in cli("verify", "--seal", seal).out


def test_g10_a_persons_review_does_not_cover_a_later_objection(project):
    in_review(project)
    project.approve()
    review(project, OBJECT)
    assert "Not yet" in refusal(project)


def test_g5_one_answer_grants_one_request(project):
    lead, owner = ({"name": name, "uses": "approval"} for name in ("lead", "owner"))
    in_review(project, lead, owner, {"uses": "verdict", "independent": "human"})
    for _ in range(3):
        assert code_of(project.agent.mode("clear")) == "approval_required"
        assert len(project.approve()) == 1
    ok(project.agent.mode("clear"))
    assert len(project.events("approval.granted")) == 3


def test_g5_the_request_for_a_call_shows_every_path_that_it_grants(project):
    project.define({"wary": {"tools": {"safe": ["filesystem.write"], "confirm": ["bash"]}}})
    project.set_mode("wary")
    names = [f"file{number}" for number in range(60)]
    project.agent.decide("bash", {"command": f"touch {' '.join(names)}"})
    [asked] = project.approve()
    assert asked["lines"][1:] == [f"filesystem.write({name})" for name in names]


@pytest.mark.parametrize("first", ["approval", "verdict"])
def test_g5_no_command_runs_while_an_approval_before_it_waits(project, tmp_path, first):
    published = tmp_path / "published"
    asks = {"uses": "verdict", "independent": "human"} if first == "verdict" else first
    in_review(project, asks, {"name": "publish", "run": f"touch {published}"})
    for operation in ("verify", "clear"):
        gates = project.agent.mode(operation).output["gates"]
        assert gates[1]["summary"] == f"not run until {first} has passed"
    project.reject(reason="No")
    assert not project.agent.mode("clear").success
    assert not published.exists()
    project.approve()
    ok(project.agent.mode("clear"))
    assert published.exists()
