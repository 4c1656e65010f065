"""An organisation, with real repositories, keys and PostgreSQL. Only the agents are scripted."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from orchestrator import Orchestrator
from tests.support.approvers import Approvers
from tests.support.bundles import Bundle
from tests.support.definitions import mode, workflow
from tests.support.driver import Stage, eventually, submit, writing
from tests.support.gates import git
from tests.support.notices import Inbox, chat
from tests.support.postgres import Postgres, sql
from tests.support.project import APPROVE, CHANGE, FILES, Project, cli, ok
from tests.support.remote import Remote

pytestmark = pytest.mark.service
ROOT = Path(__file__).parents[2]
TWO = {"uses": "approval", "by": ["*@example.com"], "count": 2}
SHARED = {
    "modes/build.md": mode(
        default_action="allow", tools={"block": ["git.push"]}, verify=["secrets", "seal"]
    ),
    "workflows/ship.yaml": workflow({"build": {"gates": [TWO]}}),
}


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Inside the block, commands run in `folder`, with a home and a state folder of their own."""

    @contextmanager
    def at(name, folder=None, policy=None):
        (home := tmp_path / name).mkdir(exist_ok=True)
        with monkeypatch.context() as there:
            there.setenv("HOME", str(home))
            there.setenv("MODEGATE_HOME", str(home / "state"))
            there.setenv("MODEGATE_POLICY", str(policy or ""))
            there.chdir(folder or home)
            yield home

    return at


def passed(*arguments):
    ran = cli(*arguments)
    assert ran.code == 0, ran.out + ran.err
    return ran


def test_two_repositories_share_a_bundle_under_a_policy(tmp_path, machine, postgres, policies):
    database = postgres.new_database()
    store, rules = postgres.url(database), Bundle(tmp_path / "rules", SHARED)
    keys = {"require": ["secrets"], "block": ["deploy.production"], "protect": [".github/**"]}
    policy, people = policies.file(**keys), Approvers(tmp_path / "keys")
    inbox = Inbox(tmp_path / "inbox")

    @contextmanager
    def repository(name, **config):
        with (
            machine(f"{name}'s machine", policy=policy),
            Project(tmp_path / name, {"a.txt": "a\n"}) as project,
            machine(f"{name}'s machine", project.root, policy),
        ):
            people.allow(project.root, "ana", "ben")
            project.define(config={"bundles": {"acme": rules.pin}, "store": store, **config})
            passed("init", "--host", "claude-code", "--no-try")
            passed("trust")
            project.commit()
            project.remote = Remote(project)
            project.git("switch", "-qc", "work")
            yield project

    def land(project):
        project.commit()
        project.git("push", "-q", "origin", "work")

    def in_ci(project, held_to=policy):
        clone = project.remote.clone("--branch", "work")
        with machine(f"home of {clone.root.name}", clone.root):
            options = ("--require", "ship", "--policy", held_to, "--json")
            return cli("verify", "--range", "origin/main..HEAD", *options).json

    with repository("wiki", observe=True) as wiki:
        observed = wiki.start("ship", "Try it out")
        assert wiki.agent.decide("bash", {"command": "git push"}).verdict == "allow"
        blocked = wiki.agent.decide("write_file", {"file_path": ".github/ci.yml"})
        assert blocked.verdict == "deny" and "organisation" in blocked.reason
        wiki.edit({"a.txt": "observed\n"})
        ok(wiki.agent.mode("clear"))
        assert "git.push" in passed("show").out
        passed("sync", "--to", store)
        land(wiki)
    assert in_ci(wiki)["uncovered"] == ["a.txt"]

    with repository("shop", notify=inbox.command) as shop:
        stage = Stage(shop, tmp_path / "stage")
        assert stage.run("ship", build="echo governed > a.txt").code == 3
        [notice] = inbox.wait_for(1)
        run, [request] = notice["run"], notice["requests"]
        assert (notice["event"], notice["project"]) == ("waiting", "shop remote")
        assert request["still_needed"] == "2 of: ana@example.com, ben@example.com"
        assert shop.agent.decide("bash", {"command": "git push"}).verdict == "deny"
        assert cli("approve").code, "whoever has the terminal is nobody"

        for name, resumed in (("ana", 3), ("ben", 0)):
            grants = (
                f"CREATE ROLE {name} LOGIN; GRANT USAGE ON SCHEMA modegate TO {name}; "
                f"GRANT SELECT ON ALL TABLES IN SCHEMA modegate TO {name}; "
                f"GRANT INSERT ON modegate.answers TO {name}"
            )
            sql(store, grants)
            with machine(name) as home:
                key = shutil.copy(people.key(name), home / "key")
                passed("approve", run, "--store", postgres.url(database, name), "--sign", key)
            assert stage.resume().code == resumed
        assert [each["event"] for each in inbox.wait_for(2)] == ["waiting", "finished"]
        assert stage.steps == ["build"]
        passed("sync", "--to", store)
        land(shop)

    report = in_ci(shop)
    assert report["ok"] and [(s["run"], s["match"]) for s in report["seals"]] == [(run, "exact")]
    assert any("Signed by ana@example.com, ben@example.com" in note for note in report["notes"])
    stricter = policies.file(name="stricter.yaml", **keys, unwaivable=["secrets"])
    assert not in_ci(shop, stricter)["ok"]
    with machine("lead"):
        assert cli("verify", run, "--store", store).code == 0
        assert "observed" in cli("verify", observed, "--store", store).out


def test_the_roll_out_page_leads_from_nothing_to_a_check_in_ci(
    tmp_path, machine, postgres, monkeypatch
):
    page = (ROOT / "docs/roll-out.md").read_text()
    values, *blocks = re.findall(r"^```sh\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)
    rules, policy, observe, read, name, notify, enforce, *later = blocks
    drive, publish, approve, resume, check = later
    people, bare = Approvers(tmp_path / "keys"), tmp_path / "rules.git"
    git(tmp_path, "init", "-q", "--bare", "-b", "main", str(bare))
    files = {name: text for name, text in FILES.items() if not name.startswith(".modegate")}
    ignored = "__pycache__/\n.coverage\n"
    with Project(tmp_path / "the shop", files | {"pytest.ini": "", ".gitignore": ignored}) as shop:
        remote, stage = Remote(shop), Stage(shop, tmp_path / "stage")
    given = {
        "RULES": bare.as_uri(),
        "STORE": postgres.url(postgres.new_database()),
        "PROJECT": str(shop.root),
        "HOST": "claude-code",
    }
    assert re.findall(r"export (\w+)=", values) == list(given)
    for who in ("AUTHOR", "COMMITTER"):
        given |= {f"GIT_{who}_NAME": "Test", f"GIT_{who}_EMAIL": "test@example.com"}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    more = {"PATH": path, "no_proxy": "127.0.0.1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    for variable, value in (given | more).items():
        monkeypatch.setenv(variable, value)

    def typed(block, exits=0):
        script = block.replace('--agent "$HOST"', f"--agent-command {shlex.quote(stage.command)}")
        script = script.replace(" && ", "\n")  # `-e` ignores a failure before the last `&&`
        done = subprocess.run(
            ["sh", "-ec", script], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == exits, block + done.stdout + done.stderr
        return done.stdout

    with machine("lead", shop.root) as home, chat() as (webhook, messages):
        typed(rules)
        monkeypatch.setenv("MODEGATE_POLICY", typed(f'{policy}printf %s "$MODEGATE_POLICY"'))
        typed(observe)
        with Orchestrator(shop.root) as trial:
            trial.start("standard", "A day's work")
            for command, verdict in (("git push", "allow"), ("git push --force", "deny")):
                assert trial.session("a").decide("bash", {"command": command}).verdict == verdict
        assert "git.push" in typed(read)
        for person in ("ana", "ben"):
            (home / f"{person}.pub").write_text(people.public(person))
        shutil.copy(ROOT / "examples/notify/chat.py", ".modegate")
        monkeypatch.setenv("CHAT_WEBHOOK", webhook)
        typed(name + notify)
        passed("abort", "--reason", "The trial is over")
        typed(enforce)

        stage.cast(code=writing(CHANGE), review=submit("verdict", APPROVE))
        typed(drive, exits=3)
        eventually(lambda: messages)
        assert "Still needed: 2 of" in messages[0]
        monkeypatch.setenv("RUN", messages[0].rpartition("/")[2])
        assert "This run has no plan" in (stage.folder / "code-1.prompt").read_text()
        typed(publish)
        for person in ("ana", "ben"):
            with machine(person, remote.clone().root) as theirs:
                (theirs / ".ssh").mkdir()
                shutil.copy(people.key(person), theirs / ".ssh/id_ed25519")
                assert "+def double" in typed(approve)
        typed(resume)
        eventually(lambda: len(messages) == 2)

    clone = remote.clone("--branch", "double")
    with machine("ci", clone.root):
        assert "Signed by ana@example.com, ben@example.com" in typed(check)
    clone.write({"calc.py": "by hand\n"})
    clone.commit()
    with machine("ci again", clone.root):
        assert "calc.py" in typed(check, exits=1)
