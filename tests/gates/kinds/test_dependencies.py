import json
import shutil

import pytest

from orchestrator.gates.protocol import CannotCheck
from tests.support.gates import Repo, gate
from tests.support.project import CHANGE, UNIT, cli, ok
from tests.support.tools import CRITICAL, advisory_database, need, said, watch

OWN_COMMAND = "osv-scanner scan source --offline --format json --output {report} -r ."
PACKAGES = {
    "scored": CRITICAL,
    "labelled": {"database_specific": {"severity": "CRITICAL"}},
    "moderate": {"database_specific": {"severity": "MODERATE"}},
    "unrated": {},
}


@pytest.fixture(params=[{}, {"run": OWN_COMMAND}], ids=["built in", "own command"])
def scanned(request, tmp_path, monkeypatch):
    need(monkeypatch, "osv-scanner")
    advisory_database(monkeypatch, tmp_path, "PyPI", PACKAGES)
    return lambda files: watch(tmp_path, files, "dependencies", **request.param)


@pytest.mark.service
def test_lesser_and_old_unrated_advisories_only_warn(scanned):
    watched = scanned({"requirements.txt": "unrated==1.0\n"})
    text = said(watched.check({"requirements.txt": "unrated==1.0\nmoderate==1.0\nscored==2.0.0\n"}))
    assert text.startswith("passed")
    assert "warning: requirements.txt: unrated@1.0 has TEST-unrated (unrated, fixed in 2" in text
    assert "moderate@1.0 has TEST-moderate (medium" in text


@pytest.mark.service
@pytest.mark.parametrize("name", ["scored", "labelled"])
def test_g3_a_critical_advisory_that_the_run_brought_in_fails(scanned, name):
    text = said(scanned({}).check({"api/requirements-dev.txt": f"{name}==1.0\r\n"}))
    assert text.startswith("failed")
    assert f"TEST-{name} (critical" in text


@pytest.mark.service
@pytest.mark.parametrize("before", [{}, {"requirements.txt": "unrated==2.0.0\n"}])
def test_g3_an_unrated_advisory_that_the_run_brought_in_fails(scanned, before):
    assert scanned(before).check({"requirements.txt": "unrated==1.0\n"}).status == "failed"


@pytest.mark.service
@pytest.mark.parametrize("fields", [{}, {"baseline": None}, {"baseline": {"affected": []}}])
def test_g11_an_old_critical_advisory_is_told_and_does_not_block(scanned, fields):
    watched = scanned({"requirements.txt": "-r base.txt\n", "base.txt": "scored==1.0\n"})
    assert "TEST-scored (critical" in watched.baseline["notes"][0]
    text = said(watched.check({"base.txt": "scored==1.1\nfine==1.0\n"}, **fields))
    assert text.startswith("passed") and "TEST-scored (critical" in text
    result = watched.check({"base.txt": "scored==1.0\nlabelled==1.0\n"}, **fields)
    assert (result.status, result.facts["blocking"]) == ("failed", ["TEST-labelled"])


@pytest.mark.service
def test_g10_ignoring_an_advisory_is_shown_to_a_person(scanned):
    ignore = '[[IgnoredVulns]]\nid = "TEST-scored"'
    result = scanned({}).check({"requirements.txt": "scored==1.0\n", "osv-scanner.toml": ignore})
    assert result.status == "waiting"
    assert 'osv-scanner.toml: + IgnoredVulns = {id = "TEST-scored"}' in result.request.lines


@pytest.mark.service
@pytest.mark.parametrize(
    ("edits", "told"),
    [
        ({"requirements.txt": "fine==1.0\nscored\n"}, "scored is in no lock file"),
        ({"pyproject.toml": '[project]\ndependencies = ["scored==1"]'}, "scored is in no lock"),
    ],
)
def test_g3_a_dependency_cannot_be_kept_from_the_scanner(scanned, edits, told):
    text = said(scanned({"requirements.txt": "fine==1.0\n"}).check(edits))
    assert text.startswith("failed")
    assert told in text


@pytest.mark.service
def test_included_requirements_are_scanned(scanned):
    files = {"requirements.txt": "-r base.txt\n", "base.txt": "scored==1.0\n"}
    assert "TEST-scored" in said(scanned(files).check())


@pytest.mark.service
def test_g3_a_missing_database_is_an_error_not_an_empty_list(scanned, tmp_path):
    shutil.rmtree(tmp_path / "osv")
    with pytest.raises(CannotCheck, match=r"--download-offline-databases.*skip: REASON"):
        scanned({"requirements.txt": "fine==1.0\n"}).check({"requirements.txt": "scored==1.0\n"})


@pytest.mark.service
def test_every_ecosystems_lock_file_is_scanned(tmp_path, monkeypatch):
    need(monkeypatch, "osv-scanner")
    names = {"npm": "scored", "Go": "example.com/scored", "crates.io": "scored"}
    for ecosystem, name in names.items():
        advisory_database(monkeypatch, tmp_path, ecosystem, {name: CRITICAL})
    manifest = {"dependencies": {"scored": "^1.0.0"}}
    packages = {"": manifest, "node_modules/scored": {"version": "1.0.0"}}
    files = {
        "old web/package.json": json.dumps(manifest),
        "old web/package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages}),
        "go.mod": "module example.com/a\n\nrequire example.com/scored v1.0.0\n",
        "Cargo.lock": '[[package]]\nname = "scored"\nversion = "1.0.0"\nsource = "registry"\n',
    }
    result = watch(tmp_path, {}, "dependencies").check(files)
    assert result.status == "failed"
    sources = {line.partition(":")[0] for line in result.details if "(critical" in line}
    assert sources == {"old web/package-lock.json", "go.mod", "Cargo.lock"}


def test_g3_a_scanner_that_fails_with_nothing_to_show_is_an_error(tmp_path):
    run = """echo '{"results": []}'; exit 1"""  # as pip-audit exits when it has no network
    with pytest.raises(CannotCheck, match="scan is incomplete"):
        watch(tmp_path, {"requirements.txt": "a==1\n"}, "dependencies", run=run).check()


def test_a_project_with_no_dependencies_needs_no_scanner(tmp_path):
    files = {
        "pyproject.toml": '[project]\nname = "a"\ndependencies = []\n',
        "setup.cfg": "[options]\ninstall_requires =\npython_requires = >=3\n",
        "requirements.txt": "# None yet\n",
        "package.json": "{}",
        "package-lock.json": '{"packages": {"": {"version": "1.0.0"}}}',
        "go.mod": "module example.com/a\n",
        "Cargo.lock": '[[package]]\nname = "a"\nversion = "0.1.0"\n',
    }
    watched = watch(tmp_path, files, "dependencies")
    assert watched.gate.obstacle(watched.repo.root, {}) is None
    assert said(watched.check()) == "passed: the project has no dependencies"


@pytest.mark.parametrize(
    ("files", "obstacle"),
    [
        ({"requirements.txt": "a==1\n"}, "osv-scanner is not installed"),
        ({"pyproject.toml": '[project]\ndependencies = ["a"]\n'}, "pin versions in a lock file"),
        ({"setup.py": "setup(install_requires=NEEDS)"}, "pin versions in a lock file"),
        ({"requirements.txt": "\ufeffa==1\n"}, "byte order mark"),
        ({"requirements.txt": "a==1\n".encode("utf-16")}, "byte order mark"),
        ({"a,b/requirements.txt": "a==1\n"}, "the comma in it"),
        ({"package.json": "{,"}, "package.json cannot be read"),
    ],
)
def test_what_a_scan_lacks_holds_only_a_change_to_the_dependencies(
    tmp_path, monkeypatch, files, obstacle
):
    repo = Repo(tmp_path, {"README.md": ""})
    repo.write(files)
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert obstacle in gate("dependencies").lacking(repo.root)
    assert obstacle in outcome(repo)
    repo.begin()
    repo.write({"calc.py": "ONE = 1\n"})
    assert gate("dependencies").obstacle(repo.root, {}) is None
    assert outcome(repo).startswith("passed: not scanned, as ")


def outcome(repo):
    try:
        return said(gate("dependencies").check(repo.context()))
    except CannotCheck as error:
        return f"error: {error}"


DECLARED = '[project]\ndependencies = ["a"]\n'
PINNED = {"pyproject.toml": DECLARED, "requirements.txt": "-r base.in\n", "base.in": "a==1\n"}


@pytest.mark.parametrize(
    ("edit", "needs_a_scan"),
    [
        ({"pyproject.toml": f"{DECLARED}\n[tool.ruff]\nline-length = 90\n"}, False),
        ({"pyproject.toml": DECLARED.replace('"a"', '"a>2"')}, True),
        ({"base.in": "a==2\n"}, True),
        ({"requirements.txt": None}, True),
        ({"web/package-lock.json": '{"dependencies": {}}'}, True),
    ],
)
def test_any_way_of_changing_the_dependencies_needs_a_scan(
    tmp_path, monkeypatch, edit, needs_a_scan
):
    repo = Repo(tmp_path, PINNED)
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    repo.write(edit)
    assert outcome(repo).startswith("passed") is not needs_a_scan


def test_the_agent_learns_of_the_scanner_before_it_writes_and_before_the_review(
    project, monkeypatch, tmp_path
):
    monkeypatch.setenv("OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY", str(tmp_path))
    project.write({"requirements.txt": "absent-here==1\n"})
    project.commit()
    assert cli("start", "feature", "--json").json["cannot_run"] == {}
    unit = {**UNIT, "writes": ["calc.py", "requirements.txt"]}
    ok(project.agent.mode("submit", name="plan", artifact={"goal": "Upgrade", "units": [unit]}))
    project.approve()
    assert "that needs a scan: osv-scanner" in str(
        ok(project.agent.mode("set", name="code")).output
    )
    project.edit({**CHANGE, "requirements.txt": "absent-here==2\n"})
    told = str(ok(project.agent.mode("verify")).output)
    assert "In step security, dependencies will hold the run: osv-scanner" in told
