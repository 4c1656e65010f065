"""Bundles from real git repositories: pinning, fetching, updating, and verifying in CI."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from orchestrator.cli.audit import action
from orchestrator.definitions.load import bundle_cache
from orchestrator.definitions.load.models import Pin
from orchestrator.hosts.setup.pin_text import with_pin
from tests.support.bundles import BUILD, CHECK, FILES, Bundle
from tests.support.definitions import mode, workflow
from tests.support.project import cli

pytestmark = pytest.mark.slow
CONFIG = ".modegate/config.yaml"
A, B = "a" * 40, "b" * 40


@pytest.fixture
def acme(tmp_path):
    return Bundle(tmp_path / "règles acme")


def pin(project, **bundles):
    project.define(config={"bundles": {name: each.pin for name, each in bundles.items()}})
    return cli("bundle", "fetch")


def test_init_fetches_and_a_run_never_does(project, acme):
    project.define(config={"bundles": {"acme": acme.pin}, "default_workflow": "ship"})
    for command in (("start", "ship"), ("start", "feature"), ("mode", "build"), ("workflows",)):
        [error] = cli(*command).err.splitlines()
        assert "is not on this machine; a person runs `modegate bundle fetch`" in error
    assert [p["rule"] for p in cli("check", "--json").json["problems"]] == ["unusable-bundle"]

    done = cli("init", "--host", "claude-code", "--no-try")
    assert done.code == 0 and f"at {acme.rev[:12]}, fetched" in done.out
    assert (project.root / ".claude/commands/build.md").exists()
    shutil.rmtree(acme.root)
    assert "already here" in cli("bundle", "fetch").out
    assert "@acme:workflows/ship.yaml" in cli("workflows").out
    assert "@acme:modes/build.md:" in cli("explain", "--mode", "build", "--shell", "git push").out
    assert f"at {acme.rev[:12]}, has modes build; workflows ship." in cli("check").out

    project.start("ship")
    cached = bundle_cache.files_of_commit(acme.rev) / "modes/build.md"
    for tool, arguments in (  # G6
        ("write_file", {"file_path": str(cached)}),
        ("bash", {"command": f"rm -r '{cached.parent}'"}),
        ("bash", {"command": "modegate bundle update --yes"}),
    ):
        assert project.agent.decide(tool, arguments).verdict == "deny"
    assert "is open here" in cli("bundle", "update").err


def test_changed_content_is_refused_until_it_is_fetched_again(project, acme):
    pin(project, acme=acme)
    top = bundle_cache.files_of_commit(acme.rev)
    build, tree = top / "modes/build.md", acme.git("rev-parse", "HEAD:modes")

    def replace(path, content):
        path.unlink()
        path.write_bytes(content)

    def forge():
        """The file, and the tree that lists it."""
        replace(build, text := mode(default_action="allow").encode())
        blob = subprocess.check_output(["git", "hash-object", "--stdin"], input=text)
        replace(top.parent / "objects" / tree, b"100644 build.md\0" + bytes.fromhex(blob.decode()))

    for change, said in (
        (lambda: replace(build, b""), "modes/build.md was edited"),
        (build.unlink, "modes/build.md was removed"),
        ((top / "modes/code.md").touch, "modes/code.md was added"),
        (lambda: (top / "overlays").symlink_to(project.root), "overlays was added"),
        (forge, f"its tree {tree[:12]} was edited"),
        (lambda: shutil.rmtree(top.parent / "objects"), "cannot be read"),
    ):
        change()
        assert said in cli("start", "ship").err
        assert "fetched again" in cli("bundle", "fetch").out
    assert cli("start", "ship").code == 0


def test_the_search_order_extends_and_a_clash(project, acme, tmp_path):
    other = Bundle(tmp_path / "other", FILES | {"modes/ask.md": mode()}, "--object-format=sha256")
    personal = Path.home() / ".modegate/modes/build.md"
    personal.parent.mkdir(parents=True)
    personal.write_text(mode())
    project.define(workflows={"ship": {"extends": "ship", "steps": {"build": {"gates": ["lint"]}}}})
    assert pin(project, acme=acme, other=other).code == 0
    sources = {row["name"]: row["source"] for row in cli("modes", "--json").json}
    assert (sources["build"], sources["ask"]) == ("@acme:modes/build.md", "@other:modes/ask.md")
    started = cli("start", "ship")
    for kind, name in (("mode", "build"), ("workflow", "ship")):
        assert f"bundles acme and other both have the {kind} '{name}'" in started.err
    assert {gate["gate"] for gate in project.status()["gates"]} >= {"secrets", "check", "lint"}


@pytest.mark.parametrize(
    "target", ["../../outside.md", "OUTSIDE", "../../files/../objects", "../here/.."]
)
def test_a_link_out_of_a_bundle_is_refused_and_one_inside_is_not(project, acme, target):
    (acme.root / "here").symlink_to(".")
    (acme.root / "modes/alias.md").symlink_to("build.md")
    acme.publish({})
    assert pin(project, acme=acme).code == 0 and "alias" in cli("modes").out
    (acme.root / "modes/out.md").symlink_to(target.replace("OUTSIDE", str(project.root)))
    acme.publish({})
    assert "the link modes/out.md leads out of the bundle" in pin(project, acme=acme).err
    assert not bundle_cache.folder_of_commit(acme.rev).exists()


def test_what_is_no_commit_or_past_a_limit_is_refused(project, acme, monkeypatch):
    def refusal(rev):
        acme.rev = rev
        done = pin(project, acme=acme)
        assert done.code and not bundle_cache.folder_of_commit(rev).exists()
        return done.err

    head = acme.rev
    acme.git("tag", "-am", "One", "v1")
    assert "is not the id of a commit" in refusal(acme.git("rev-parse", "v1"))
    assert "that the commit has been pushed" in refusal(A)
    assert cli("init", "--host", "claude-code", "--no-try").code == 1
    for rev in ("main", head[:12]):
        assert "'rev' takes a full commit id" in refusal(rev)
    row = f"040000 tree {acme.git('rev-parse', 'HEAD:modes')}\t..\n"
    tree = subprocess.check_output(["git", "mktree"], cwd=acme.root, input=row, text=True).strip()
    assert "no file may be named .." in refusal(acme.git("commit-tree", "-m", "Up", tree))
    assert "limit of 32 MiB" in refusal(acme.publish({"big": bytes(33 << 20)}))
    monkeypatch.setattr(bundle_cache, "MAX_ENTRIES", 3)
    assert "limit of 3 files" in refusal(head)


def test_an_address_is_only_a_place_and_its_login_is_never_printed(project):
    made = project.root / "made"
    for address in (
        f"--upload-pack=touch '{made}'",
        f"ext::sh -c touch% {made}",
        "ssh://-oProxyCommand=false/x",
        "git@-oProxyCommand=false:x",
        "helper://x",
        "a\nb",
    ):
        project.write({CONFIG: json.dumps({"bundles": {"acme": {"git": address, "rev": A}}})})
        assert "[invalid-value]" in cli("bundle", "fetch").err
        project.write({CONFIG: ""})
        assert "The URL cannot be used" in cli("bundle", "add", "--", "acme", address).err
    assert not made.exists()

    with socket.socket() as closed:  # ours, and it refuses connections
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        for address in (f"http://me:hunter2@{host}/r", f"http://hunter2@{host}/r?key=hunter2"):
            project.write({CONFIG: f"bundles: {{acme: {{git: '{address}', rev: {A}}}}}"})
            for command in ("bundle fetch", "bundle update", "check", "check --json"):
                done = cli(*command.split())
                assert done.code and host in done.out + done.err
                assert "hunter2" not in done.out + done.err
        for misplaced in (
            f"'{address}'",
            f"{{acme: '{address}'}}",
            f"{{acme: ['{address}']}}",
            f"{{{{{address}",
        ):
            project.write({CONFIG: f"bundles: {misplaced}"})
            assert (done := cli("check")).code and "hunter2" not in done.out


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_an_update_shows_the_effective_rules_before_it_moves_the_pin(project, acme):
    config = project.root / CONFIG
    config.write_bytes(text := "\ufeff# Ours\r\nversion: 1  # é\r\n\r\n# The end\r\n".encode())
    project.define(modes={"mine": {"extends": "build"}})
    shown = cli("bundle", "add", "acme", os.path.relpath(acme.root))
    assert (shown.code, config.read_bytes()) == (3, text)
    assert "workflow ship\n  is new, from @acme:workflows/ship.yaml\n" in shown.out
    assert cli("bundle", "add", "acme", os.path.relpath(acme.root), "--yes").code == 0
    assert "already" in cli("bundle", "update").out
    old, text = acme.rev, config.read_bytes()

    steps = {
        "build": {"gates": [CHECK | {"run": "true"}]},
        "announce": {"needs": "build", "run": "./announce"},
    }
    looser = BUILD | {"tools": {"confirm": ["git.push"]}, "verify": ["seal"]}
    new = acme.publish({"modes/build.md": mode(**looser), "workflows/ship.yaml": workflow(steps)})
    acme.git("tag", "-am", "Two", "v2")
    shown = cli("bundle", "update", "--to", "v2")
    assert (shown.code, config.read_bytes()) == (3, text) and f"--to {new} --yes" in shown.err
    tiers = "  ~ tool git.push: block -> confirm\n  - gate secrets: runs as secrets\n"
    assert f"mode build\n{tiers}" in shown.out and f"mode mine\n{tiers}" in shown.out
    for line in (
        "- step build, gate secrets: runs as secrets",
        "~ step build, gate check, run: test ! -e broken -> true",
        "+ step announce, run: ./announce",
    ):
        assert f"  {line}\n" in shown.out

    acme.publish({"modes/build.md": None})
    refused = cli("bundle", "update", "--yes")
    assert (refused.code, config.read_bytes()) == (1, text) and "[bad-extends]" in refused.out
    assert "no branch or tag 'v3'" in cli("bundle", "update", "--to", "v3").err
    moved = cli("bundle", "update", "acme", "--to", new, "--yes", "--json").json
    assert (moved["before"], moved["after"], moved["written"]) == (old, new, True)
    assert config.read_bytes() == text.replace(old.encode(), new.encode())
    assert text.startswith("\ufeff# Ours\r\nversion: 1  # é\r\nbundles:\r\n".encode())
    assert text.endswith(b"\r\n\r\n# The end\r\n")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# note\n",
        "version: 1  # note",
        "{}",
        '{"version": 1}  # note\n',
        "bundles:  # note\nversion: 1\n",
        "bundles: {wiki: w,}  # note\n",
        "bundles:\n    wiki: w\n    # note\ngates:\n  x:\n    run: |\n      a\n",
        "gates:\n  x:\n    run: |\n      a\n# note\n",
        f"# note {A}\nbundles:\n  b: {{git: g, rev: {A}}}\n  acme: {{rev: '{A}', git: g}}\n",
    ],
)
def test_a_pin_is_written_into_any_layout(text):
    edited, before = with_pin(text, "acme", Pin(git="g", rev=B)), yaml.safe_load(text) or {}
    bundles = (before.get("bundles") or {}) | {"acme": {"git": "g", "rev": B}}
    assert yaml.safe_load(edited) == before | {"bundles": bundles}
    assert edited.count("# note") == text.count("# note") and edited.count(B) == 1


def test_ci_verifies_a_seal_by_the_bases_pin(branch, acme, tmp_path, monkeypatch):
    pin(branch, acme=acme)
    branch.git("push", "-q", "origin", "HEAD:main")
    run = branch.seal({"c.txt": ""}, "ship")
    branch.publish()
    honest, old = branch.git("rev-parse", "HEAD"), acme.rev
    acme.publish({"workflows/ship.yaml": workflow({"build": {}})})
    pin(branch, acme=acme)
    branch.seal({"broken": ""}, "ship")
    branch.publish()

    ci = branch.remote.clone()
    monkeypatch.chdir(ci.root)
    homes = iter(range(9))

    def fresh_home():
        monkeypatch.setenv("MODEGATE_HOME", str(tmp_path / f"ci-{next(homes)}"))

    fresh_home()
    seal = f".modegate/seals/{run}.json"
    ci.git("checkout", "-q", honest)
    assert (
        cli("verify", "--seal", seal, "--require", "ship", "--key", ".modegate/signers").code == 0
    )
    fresh_home()
    inputs = {"INPUT_BASE": "origin/main", "INPUT_REQUIRE": "ship", "INPUT_RERUN": "true"}
    assert action.main(inputs) == 0
    fresh_home()
    ci.git("checkout", "-q", "origin/work")
    report = cli("verify", "--range", "origin/main..", "--require", "ship", "--json").json
    assert not report["ok"] and "broken" in report["uncovered"]
    assert "bundle acme" in json.dumps(report)
    assert os.listdir(bundle_cache.folder_of_commit(old).parent) == [old]

    (bundle_cache.files_of_commit(old) / "workflows/ship.yaml").unlink()
    changed = cli("verify", "--range", f"origin/main..{honest}", "--require", "ship")
    assert changed.code and "ship.yaml was removed" in changed.err


def test_g1_an_agents_verify_fetches_nothing(branch, acme, monkeypatch):
    branch.set_mode("plan")
    branch.agent.decide("bash", {"command": "ls"})
    branch.define(config={"bundles": {"acme": acme.pin}})
    monkeypatch.setenv("MODEGATE_SESSION", "agent")
    assert "does not fetch" in cli("verify", "--range", "HEAD..HEAD").err
    assert not bundle_cache.folder_of_commit(acme.rev).exists()
