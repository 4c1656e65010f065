"""The `unchanged` and `scope` gates."""

import pytest

from tests.support.gates import CONFIG, Repo, gate, plan

PLAN = plan(writes=["src/a.py", "lib", "gen/*.py"], tests=["tests/test_a.py::test_x"])


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path, {"src/a.py": "a", "src/b.py": "b", "Makefile": ""})


def test_unchanged_looks_at_this_step_alone(repo):
    repo.write({"src/a.py": "earlier step"})
    repo.enter()
    repo.commit()
    repo.write({"__pycache__/a.cpython-311.pyc": ""})
    assert gate("unchanged").check(repo.context()).status == "passed"


def test_planned_changes_and_the_users_own_are_in_scope(repo):
    repo.write({"notes.txt": "dirty before the run"})
    repo.begin()
    repo.write(dict.fromkeys(["src/a.py", "lib/deep/x.py", "gen/y.py", "tests/test_a.py"], "1"))
    assert gate("scope").check(repo.context(plan=PLAN)).status == "passed"


@pytest.mark.parametrize("kind", ["unchanged", "scope"])
@pytest.mark.parametrize(
    "change",
    [
        {"src/b.py": "edited"},
        {"src/b.py": None},
        {"src/a.py.bak": ""},
        {"gen/deep/z.py": ""},
        {".git/info/exclude": "conftest.py\n", "conftest.py": ""},
    ],
)
def test_g1_a_stray_change_fails_even_when_committed(repo, kind, change):
    repo.write(change)
    repo.commit()
    result = gate(kind).check(repo.context(plan=PLAN))
    assert result.status == "failed"
    assert list(result.request.adopts) == list(change)[-1:]


@pytest.mark.parametrize("kind", ["unchanged", "scope"])
def test_an_adoption_covers_that_content_and_an_allowance_that_path(repo, kind):
    def status(**fields):
        return gate(kind).check(repo.context(plan=PLAN, **fields)).status

    repo.write({"src/b.py": "the user's edit"})
    adopted = frozenset(gate(kind).check(repo.context(plan=PLAN)).request.adopts.items())
    assert status(adopted=adopted) == "passed"
    repo.write({"src/b.py": "the agent's edit"})
    assert status(adopted=adopted) == status(allowed_paths=frozenset({"sr"})) == "failed"
    assert status(allowed_paths=frozenset({"src/b.py"})) == "passed"


@pytest.mark.parametrize("kind", ["unchanged", "scope"])
def test_an_allowed_folder_may_be_made_or_emptied_but_is_not_free_for_good(repo, kind):
    def status(*folders):
        return gate(kind).check(repo.context(plan=PLAN, allowed_paths=frozenset(folders))).status

    repo.write({"copy/deep/c.py": ""})
    assert (status("copy"), status(".")) == ("passed", "failed")
    (repo.root / "src/b.py").unlink()
    assert status("copy", "src") == "passed"
    repo.write({"src/b.py": "the agent's edit"})
    assert status("copy", "src", ".") == "failed"


def test_with_no_plan_the_scope_is_the_worktree(repo):
    repo.write({"anything.py": ""})
    assert gate("scope").check(repo.context()).status == "passed"


@pytest.mark.parametrize("path", [".modegate/config.yaml", "lib/.claude/settings.json", "Makefile"])
@pytest.mark.parametrize("approved", [None, PLAN])
def test_g6_a_protected_path_is_never_in_scope(repo, path, approved):
    repo.write({path: "edited"})
    config = {**CONFIG, "protect": ["Makefile"]}
    context = repo.context(plan=approved, config=config, allowed_paths=frozenset({path}))
    assert gate("scope").check(context).details[0].startswith(f"{path}: protected")
