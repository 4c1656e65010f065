"""A gate runs in the environment that the lock file describes, or says that it is stale."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import pytest

from orchestrator.gates.protocol import CannotCheck
from tests.support.gates import Repo, gate
from tests.support.project import ok
from tests.support.suites import Work
from tests.support.tools import need, said

CHECK = ".venv/bin/python -c 'import shapes; assert shapes.SIDES == 1'"


def lock(**versions):
    tables = (f'[[package]]\nname = "{name}"\nversion = "{v}"\n' for name, v in versions.items())
    return "\n".join(tables)


def checked(repo, run=".venv/bin/python", **options):
    try:
        return said(gate("command", run=run, **options).check(repo.context()))
    except CannotCheck as error:
        return f"error: {error}"


@pytest.mark.parametrize(
    ("file", "before", "now", "expected"),
    [
        ("poetry.lock", lock(my_shapes="1.0"), lock(my_shapes="2.1"), "error: the environment is"),
        ("uv.lock", lock(my_shapes="1.0"), lock(other="1"), "is installed, and no longer locked"),
        ("uv.lock", lock(my_shapes="1.0"), lock(my_shapes="2").replace("\n", "\r\n"), "not 2"),
        ("requirements.txt", "my.shapes==1.0\n", "\ufeffmy.shapes[x]==2.1 \\\n", "error: "),
        ("pdm.lock", lock(my_shapes="2.1"), lock(my_shapes="2.1", other="1"), "0, in a stale"),
        ("uv.lock", lock(my_shapes="0.9"), lock(my_shapes="1.0.0", windows="1"), None),
        ("uv.lock", "", lock(my_shapes="2") + 'source = { editable = "." }\n', None),
        ("requirements.txt", "my-shapes==1.0\n", "other==1\n", None),
        ("Pipfile.lock", "{", '{"default": {"my-shapes": {"version": "==2"}}}', "error: "),
    ],
)
def test_g10_a_package_that_the_change_moved_must_be_installed(
    tmp_path, file, before, now, expected
):
    repo = Repo(tmp_path, {f"api/{file}": before, ".gitignore": ".venv\n"})
    repo.write({"api/.venv/lib/python3.11/site-packages/My_Shapes-1.0.dist-info/RECORD": ""})
    repo.write({"api/.venv/bin/python": "#!/bin/sh\n", f"api/{file}": now})
    (repo.root / "api/.venv/bin/python").chmod(0o755)
    result = checked(repo, cwd="api")
    assert expected in result if expected else "stale" not in result, result
    assert "stale" not in checked(repo, "true", cwd="api")


@pytest.mark.parametrize(
    ("wanted", "behind"), [('"a>=2"', True), ('"a>=1", "new"', True), ('"A >= 1"', False)]
)
def test_g10_a_change_to_the_dependencies_must_reach_the_lock_file(tmp_path, wanted, behind):
    manifest = "[project]\ndependencies = [{}]\n"
    files = {"pyproject.toml": manifest.format('"a>=1"'), "poetry.lock": lock(a="1")}
    repo = Repo(tmp_path, files)
    repo.write({"pyproject.toml": manifest.format(wanted)})
    result = checked(repo, f"'{sys.executable}' -c pass")
    assert ("run `poetry lock && poetry sync`" in result) is behind, result


def test_a_pass_in_a_stale_environment_says_so_and_is_taken_again_after_a_sync(project):
    site = project.root / ".venv/lib/python3.11/site-packages"
    (site / "shapes-1.0.dist-info").mkdir(parents=True)
    files = {".gitignore": ".venv\n", ".venv/bin/python": "", "uv.lock": lock(shapes="2")}
    work = Work(project, {**files, "tests/test_a.py": "test_a true\n"})
    assert "stale against uv.lock" in work.notes()
    assert "1 test passed, in a stale environment" in str(ok(work.agent.mode("verify")).output)
    (site / "shapes-1.0.dist-info").rename(site / "shapes-2.0.dist-info")
    assert work.seal().summary == "1 test passed"


def sh(repo, command):
    subprocess.run(command, shell=True, cwd=repo.root, check=True)


def wheel(folder, version):
    with zipfile.ZipFile(folder / f"shapes-{version}-py3-none-any.whl", "w") as archive:
        info = f"shapes-{version}.dist-info"
        archive.writestr("shapes.py", f"SIDES = {version[0]}\n")
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: shapes\nVersion: {version}\n"
        )
        archive.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{info}/RECORD", "")


@pytest.mark.service
def test_g10_a_uv_upgrade_with_no_sync_is_not_tested_in_the_old_environment(tmp_path, monkeypatch):
    need(monkeypatch, "uv")
    (wheels := tmp_path / "wheels").mkdir()
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    monkeypatch.setenv("UV_OFFLINE", "1")
    project = '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.11"\n'
    project += f'dependencies = ["shapes"]\n[tool.uv]\nno-index = true\nfind-links = ["{wheels}"]\n'
    repo = Repo(tmp_path, {"pyproject.toml": project})
    wheel(wheels, "1.0")
    sh(repo, "uv sync")
    repo.begin()
    assert checked(repo, CHECK).startswith("passed")
    wheel(wheels, "2.0")
    sh(repo, "uv lock --upgrade-package shapes")
    stale = "stale against uv.lock (shapes 1 is installed, not 2); run `uv sync`, then verify again"
    assert stale in checked(repo, CHECK)
    assert stale in checked(repo, CHECK.replace(".venv/bin/", "uv run --no-sync "))
    assert "AssertionError" in checked(repo, CHECK.replace(".venv/bin/", "uv run "))


class Registry(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def registry(tmp_path):
    """An npm registry on this machine, with two versions of one package."""
    (folder := tmp_path / "registry").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Registry, directory=folder)) as server:
        url, versions = f"http://127.0.0.1:{server.server_port}", {}
        for version in ("1.0.0", "2.0.0"):
            manifest, file = {"name": "shapes", "version": version}, f"shapes-{version}.tgz"
            with tarfile.open(folder / file, "w:gz") as archive:
                member = tarfile.TarInfo("package/package.json")
                member.size = len(content := json.dumps(manifest).encode())
                archive.addfile(member, BytesIO(content))
            shasum = hashlib.sha1((folder / file).read_bytes()).hexdigest()
            versions[version] = {**manifest, "dist": {"tarball": f"{url}/{file}", "shasum": shasum}}
        listing = {"name": "shapes", "versions": versions, "dist-tags": {"latest": "2.0.0"}}
        (folder / "shapes").write_text(json.dumps(listing))
        threading.Thread(target=server.serve_forever).start()
        yield url
        server.shutdown()


@pytest.mark.service
@pytest.mark.parametrize(
    ("manager", "only_the_lock", "linker"),
    [
        ("npm", "--package-lock-only", ""),
        ("pnpm", "--lockfile-only", ""),
        ("yarn", "--mode update-lockfile", "node-modules"),
        ("yarn", "--mode update-lockfile", "pnp"),
    ],
)
def test_g10_nor_is_one_of_npm_pnpm_or_yarn(
    tmp_path, monkeypatch, registry, manager, only_the_lock, linker
):
    need(monkeypatch, manager)
    for name in [name for name in os.environ if re.match("(?i)npm_|yarn_|CI$|.*_proxy", name)]:
        monkeypatch.delenv(name)
    for name, value in {"registry": registry, "audit": "false", "update_notifier": "false"}.items():
        monkeypatch.setenv(f"npm_config_{name}", value)
    settings = {"npmRegistryServer": registry, "unsafeHttpWhitelist": ["127.0.0.1"]}
    settings |= {"nodeLinker": linker or "pnp", "enableTelemetry": False}
    manifest = '{"name": "p", "dependencies": {"shapes": "1.0.0"}}'
    files = {"package.json": manifest, ".gitignore": "node_modules\n.pnp.*\n.yarn\n"}
    repo = Repo(tmp_path, {**files, ".yarnrc.yml": json.dumps(settings)})
    sh(repo, f"{manager} install")
    repo.begin()
    repo.write({"package.json": manifest.replace("1.0.0", "2.0.0")})
    assert "(it lacks the change to shapes); run `" in checked(repo, "node -e 0")
    sh(repo, f"{manager} install {only_the_lock}")
    result = checked(repo, "node -e 0")
    assert result.startswith("error: ") and "shapes 1.0.0 is installed, not 2.0.0" in result
    sh(repo, result.split("`")[1])
    assert checked(repo, "node -e 0") == "passed: `node -e 0` exited with 0"


@pytest.mark.parametrize(
    ("source", "is_unlocked"),
    [
        ("import a from 'stray'", True),
        ('const a = require("@own/stray/deep")', True),
        ("import a from 'stray-not'; import b from 'node:fs'; import c from './stray'", False),
        ("import old from 'old'", False),
    ],
)
def test_g10_a_package_that_the_change_imports_must_be_locked(tmp_path, source, is_unlocked):
    locked = json.dumps({"packages": {"node_modules/stray-not": {"version": "1"}}})
    files = {
        ".gitignore": "node_modules\n",
        "package-lock.json": locked,
        "src/a.js": "import 'old'",
    }
    repo = Repo(tmp_path, files)
    names = ("stray", "@own/stray", "stray-not", "old")
    repo.write({f"node_modules/{name}/package.json": '{"version": "1"}' for name in names})
    repo.write({"src/a.js": source})
    assert ("imported, but not locked" in checked(repo, "true npm")) == is_unlocked
