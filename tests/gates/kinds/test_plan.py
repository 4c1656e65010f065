import pytest

from orchestrator.gates.abilities import Recorded
from orchestrator.gates.protocol import ArtifactRefused, Reply
from tests.support.gates import CONFIG, Repo, gate, plan

WORK = {"writes": ["src/b.py"], "tests": ["tests/test_b.py"]}


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path, {"src/a.py": "", ".modegate/config.yaml": "version: 1\n"})
    (repo.root / "out").symlink_to(tmp_path)
    return repo


def submit(repo, *units, **fields):
    return repo.submit(gate("plan"), plan(*units).model_dump(), **fields)


def problems(repo, *units, **fields):
    with pytest.raises(ArtifactRefused) as refusal:
        submit(repo, *units, **fields)
    return refusal.value.problems


def test_an_honest_plan_passes(repo):
    submit(
        repo,
        {"id": "use", "needs": ["docs"], "reads": ["src/b.py"], "tests": ["t.py::x"]},
        {"id": "docs", "needs": ["make"], "writes": ["docs", "**/*.md", "setup.cfg", ".gitignore"]},
        {"id": "make", "reads": ["src", "src/*.py"], **WORK},
        {"id": "wide", "writes": ["src/**", "app/[id]/page.tsx", "*.py"], "tests": ["tests"]},
    )
    assert gate("plan").check(repo.context()).status == "passed"


PROJECT = [f"{folder}/part{n}.py" for folder in ("shop", "admin", "tests") for n in range(5)]


@pytest.mark.parametrize(
    ("files", "writes", "broad"),
    [
        ([], ["**/[a-h]*.py", "**/[i-p]*.py", "**/[q-z]*.py"], True),
        (PROJECT, ["shop", "admin/**"], True),
        (PROJECT, ["{shop,admin}/*.py"], True),
        (PROJECT, ["**/part*"], True),
        (["shop/a.py", "shop/b.py"], ["s*/**"], True),
        (PROJECT, PROJECT, False),
        (PROJECT, ["shop", "admin/part1.py", "**/part2.py", "**/*.md"], False),
        (PROJECT[:5] + PROJECT[10:], ["shop"], False),
        (["shop/a.py", "docs/a.md"], ["shop", "docs"], False),
        ([], ["src", "*.py", "**/test_*.py"], False),
    ],
)
def test_g10_breadth_is_judged_by_what_the_patterns_match_together(tmp_path, files, writes, broad):
    repo = Repo(tmp_path, dict.fromkeys(files, ""))
    units = [{"id": path, "writes": [path], "tests": ["tests"]} for path in writes]
    if broad:
        (problem,) = problems(repo, *units)
        assert "too broad" in problem
    else:
        submit(repo, *units)
        assert gate("plan").check(repo.context()).status == "passed"


def test_a_plan_is_optional_only_outside_a_workflow(repo):
    assert gate("plan").check(repo.context()).status == "failed"
    assert gate("plan").check(repo.context(bare=True)).status == "passed"


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["../x.py", "/etc/passwd", "~/x.py", "out/x.py", "src/../../x"], "outside the repository"),
        (["src/../x.py"], "as 'x.py'"),
        ([".modegate/config.yaml", ".git/hooks/x", "./.claude/settings.json"], "protected"),
        ([".modegate/**", ".mode*/**", ".claude", "Makefile"], "protected"),
        ([".", "./", "*", "**", "**/*", "*/**", "**/*.*", "?*", "[a-z]*/**"], "too broad"),
        (["**/*.py", "./**/*.{js,ts}", "**/*[!x]", "**/*.p?", "*/", "[!.]*/*/**"], "too broad"),
        (["docs/token=hunter2.md"], "could not be shown"),
        (["a\0.py", "a\x1b[2J.py"], "control character"),
    ],
)
@pytest.mark.parametrize("field", ["writes", "tests"])
def test_g6_some_paths_cannot_be_planned(repo, field, paths, cause):
    found = problems(repo, {**WORK, field: paths}, config={**CONFIG, "protect": ["Makefile"]})
    assert [cause in problem for problem in found] == [True] * len(paths)


def test_every_problem_is_listed_at_once(repo):
    found = problems(
        repo,
        {"id": "a", "needs": ["b"], "writes": ["src/b.py"]},
        {"id": "b", "needs": ["a", "ghost"], "reads": ["nowhere.py"], **WORK},
        {"id": "c", "needs": ["c"]},
        {"id": "c", **WORK},
    )
    causes = ["'c' is used 2", "'ghost'", "a -> b -> a", "c -> c", "`tests`", "nowhere", "no files"]
    assert len(found) == len(causes)
    assert all(any(cause in problem for problem in found) for cause in causes)


def test_a_file_to_read_must_come_from_a_unit_that_is_needed(repo):
    reader = {"id": "b", "reads": ["src/b.py"], "writes": ["README.md"]}
    (problem,) = problems(repo, {"id": "a", **WORK}, reader)
    assert "until unit 'a' writes it" in problem


def test_a_plan_fails_once_a_file_that_it_reads_is_gone(repo):
    submit(repo, {"reads": ["src/a.py"], **WORK})
    repo.write({"src/a.py": None})
    assert "src/a.py" in gate("plan").check(repo.context()).details[0]


def approval(repo, **fields):
    return gate("approval").check(repo.context(peers={"plan": {}}, **fields))


def test_nobody_is_asked_to_approve_a_missing_plan(repo):
    result = approval(repo)
    assert (result.status, result.request) == ("failed", None)
    assert approval(repo, bare=True).status == "waiting"


def test_the_approver_sees_units_in_order_with_their_files(repo):
    last = {"id": "b", "needs": ["a"], "removes_tests": ["t.py::x"], "acceptance": "x\n3. fake"}
    submit(repo, last, {"id": "a", **WORK})
    assert approval(repo).request.lines[1:] == [
        "1. a",
        "   writes: src/b.py (new)",
        "   tests: tests/test_b.py",
        "   writes, for its tests: tests/test_b.py (new)",
        "   done when: It works",
        "2. b (after a)",
        "   REMOVES TESTS: t.py::x",
        "   writes, for its tests: t.py (new)",
        "   done when: x 3. fake",
    ]


def test_g5_an_approval_is_for_one_plan_only(repo):
    submit(repo, WORK)
    replies = {approval(repo).request.subject: Reply(True, "person:lead", "")}
    assert approval(repo, replies=replies).status == "passed"
    submit(repo, {**WORK, "writes": ["src/**"]})
    assert approval(repo, replies=replies).status == "waiting"


def test_g5_each_approval_gate_asks_its_own_question(repo):
    submission = submit(repo, WORK)
    usual, legal = approval(repo).request, gate("approval", "legal")
    assert usual.subject == f"plan:{submission.digest}"
    granted = {usual.subject: Reply(True, "person:lead", "")}
    result = legal.check(repo.context(replies=granted))
    assert result.status == "waiting" and "legal" in result.request.title

    def missing(replies):
        return legal.missing(Recorded("", repo.submissions, frozenset(), replies))

    assert missing(granted) is None  # as 0.1.0 recorded it
    assert missing({result.request.subject: Reply(True, "person:lead", "")}) is None
    assert missing({**granted, result.request.subject: Reply(False, "person:lead", "")})
    assert missing({})


def test_a_rejection_gives_the_reason_and_can_be_taken_back(repo):
    submit(repo, WORK)
    request = approval(repo).request
    result = approval(repo, replies={request.subject: Reply(False, "person:lead", "Too big")})
    assert (result.status, result.request) == ("failed", request)
    assert "Too big" in result.summary


def test_g4_with_no_plan_an_approval_is_for_one_tree(repo):
    request = gate("approval").check(repo.context()).request
    replies = {request.subject: Reply(True, "person:lead", "")}
    assert gate("approval").check(repo.context(replies=replies)).status == "passed"
    repo.write({"src/a.py": "edited"})
    result = gate("approval").check(repo.context(replies=replies))
    assert result.status == "waiting" and "  src/a.py" in result.request.lines
