"""What people know a run by: its task or else its first prompt, and its project."""

import pytest

from orchestrator.engine.calls.naming import MAX_TITLE
from tests.audit import runs
from tests.support.hosts.payloads import Session, context
from tests.support.project import cli

pytestmark = pytest.mark.slow
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def session(branch):
    branch.define(config={"default_workflow": "quick"})
    return Session("claude-code", branch.root)


def listed(*options):
    return [run["task"] for run in cli("runs", "--json", *options).json]


@pytest.mark.parametrize("store", ["journal", pytest.param("team", marks=pytest.mark.service)])
def test_the_first_prompt_names_a_default_run_for_people_alone(session, branch, store, request):
    where = ["--store", request.getfixturevalue(store)] if store == "team" else []
    session.send("SessionStart", source="startup")
    for prompt in ("/help", " ", f" Écrire {TOKEN}\npasted file", "Go on"):
        told = context(session.type(prompt))
    assert "Écrire" not in told and "Guidance of work" in told
    assert not where or cli("sync", "--to", where[1]).code == 0
    [task] = listed("--search", "écrire", *where)
    assert task.startswith("Écrire ") and task.endswith("...")
    run = branch.status()["run"]
    assert f"First prompt: {task}" in cli("show", run, *where).out
    assert cli("verify", run, *where).code == 0
    exported = cli("export").out
    assert not any(text in exported for text in (TOKEN, "pasted", "Go on"))


def test_a_secret_at_the_cut_is_masked_and_an_edited_name_fails(session):
    session.send("SessionStart", source="startup")
    session.type("x" * (MAX_TITLE - 20) + f" {TOKEN} " + "y" * 100)
    [task] = listed()
    assert "a1B2a1B2" not in task and len(task) == MAX_TITLE + len("...")
    runs.tamper("UPDATE runs SET task = 'Something else'")
    assert cli("verify").code == 1


def test_no_prompt_is_kept_of_a_run_that_a_person_began(session, branch):
    branch.start("quick")
    session.type("Private")
    assert "Private" not in cli("export").out
