import pytest

from orchestrator.gates.protocol import ArtifactRefused, Reply
from tests.support.gates import Repo, gate

AUTHORS = frozenset({"agent:main", "agent:main/coder"})
CRITICAL = {"id": "f1", "severity": "critical", "path": "a.py", "line": 2, "message": "Injection"}


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path, {"a.py": "one\r\ntwo", "old.py": "x\n"})


def review(repo, actor="agent:main/reviewer", independent="agent", **fields):
    artifact = {"verdict": "approve", "summary": "Read it all", **fields}
    repo.submit(gate("verdict", independent=independent), artifact, actor, authors=AUTHORS)


def check(repo, independent="agent", **fields):
    context = repo.context(**{"authors": AUTHORS, **fields})
    return gate("verdict", independent=independent).check(context)


def test_a_subagents_approval_passes(repo):
    assert check(repo).status == "failed"
    review(repo, findings=[{**CRITICAL, "severity": "major", "path": "./a.py"}])
    assert check(repo).status == "passed"


@pytest.mark.parametrize("actor", sorted(AUTHORS))
def test_g5_an_author_cannot_review(repo, actor):
    with pytest.raises(ArtifactRefused, match=r"is an author.*Delegate the review"):
        review(repo, actor)


def test_g5_a_reviewer_who_later_writes_no_longer_counts(repo):
    review(repo)
    result = check(repo, authors=AUTHORS | {"agent:main/reviewer"})
    assert result.status == "failed" and "author" in result.summary


def test_g5_session_independence_excludes_the_authors_subagents(repo):
    with pytest.raises(ArtifactRefused, match="another session"):
        review(repo, independent="session")
    review(repo, "agent:main-2", "session")
    assert check(repo, "session").status == "passed"


@pytest.mark.parametrize(("independent", "unanswered"), [("human", "waiting"), ("agent", "failed")])
def test_g5_a_person_reviews_one_tree(repo, independent, unanswered):
    replies = {check(repo, independent).request.subject: Reply(True, "person:lead", "")}
    assert check(repo, independent, replies=replies).status == "passed"
    repo.write({"a.py": "edited"})
    assert check(repo, independent, replies=replies).status == unanswered


def test_g5_a_review_is_never_approved_along_with_something_else(repo):
    assert check(repo, peers={"approval": {}}).request is None
    repo.write({"a.py": "an edit that a person may be asked to adopt"})
    assert check(repo).request is None


def test_g5_no_agent_stands_in_for_a_human(repo):
    review(repo, independent="human")
    assert check(repo, "human").status == "waiting"


def test_g4_a_verdict_follows_content(repo):
    repo.write({"a.py": "work"})
    review(repo)
    repo.commit()
    assert check(repo).status == "passed"
    repo.git("update-index", "--assume-unchanged", "a.py")
    repo.write({"a.py": "more"})
    result = check(repo)
    assert (result.status, result.details[0]) == ("failed", "changed: a.py")
    repo.write({"a.py": "work"})
    assert check(repo).status == "passed"


def test_requested_changes_reach_the_author_and_outrank_an_earlier_approval(repo):
    review(repo)
    review(repo, verdict="request_changes", findings=[{**CRITICAL, "severity": "minor"}])
    result = check(repo)
    assert (result.status, result.details[0]) == ("failed", "f1 (minor) a.py:2: Injection")


def test_a_critical_finding_blocks_until_a_reviewer_resolves_it(repo):
    review(repo, findings=[CRITICAL], resolves=[])
    assert check(repo).status == "failed"
    repo.write({"a.py": "one\nfixed\n"})
    review(repo, "agent:main/kinder", findings=[{**CRITICAL, "severity": "minor"}])
    assert check(repo).details[0].startswith("f1 (critical)")
    review(repo, "agent:main/third", resolves=["f1"])
    assert check(repo).status == "passed"
    review(repo)
    assert check(repo, authors=AUTHORS | {"agent:main/third"}).status == "failed"


def test_findings_point_at_real_files_and_lines(repo):
    repo.write({"old.py": None})
    places = [("a.py", 3), ("ghost.py", 1), ("../a.py", 1), (".", None), ("a\0", 1), ("old.py", 1)]
    findings = [{**CRITICAL, "id": f"n{p}", "path": p, "line": line} for p, line in places]
    with pytest.raises(ArtifactRefused) as refusal:
        review(repo, findings=findings, resolves=["f9"])
    assert len(refusal.value.problems) == 6
    assert "old.py" not in str(refusal.value)
