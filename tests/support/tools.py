"""The real tools behind the gates, and a gate that is taken from its baseline to its check."""

import json
import os
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from orchestrator.gates.abilities import RunsTests
from orchestrator.gates.protocol import CannotCheck
from orchestrator.journal.masking import mask_all
from tests.support.gates import Repo, gate

TOOLS = Path(__file__).parents[2] / ".tools"
NODE_MODULES = TOOLS / "node-runners" / "node_modules"
PYTHON = shlex.quote(sys.executable)
RUFF = f"{PYTHON} -m ruff"
# Loading this environment's other plugins would double the time of every run.
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -p pytest_cov"
JUNIT = f"{PYTEST} --junitxml={{report}}"
CRITICAL = {
    "severity": [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]
}


def need(monkeypatch, *programs):
    """Put what .ci/install-*-tools installed on the PATH, and skip if a program is absent."""
    folders = (TOOLS / name / "bin" for name in ("gates", "projects"))
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    for program in programs:
        if not (shutil.which(program) or (NODE_MODULES / ".bin" / program).exists()):
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(f"{program} is not installed; run .ci/install-*-tools")


def advisory_database(monkeypatch, folder, ecosystem, packages):
    """An offline database in which each of `packages` is vulnerable before version 2."""
    archive = folder / "osv" / "osv-scanner" / ecosystem / "all.zip"
    archive.parent.mkdir(parents=True)
    events = [{"introduced": "0"}, {"fixed": "2.0.0"}]
    span = {"type": "ECOSYSTEM" if ecosystem == "PyPI" else "SEMVER", "events": events}
    with zipfile.ZipFile(archive, "w") as records:
        for name, rating in packages.items():
            affected = {"package": {"ecosystem": ecosystem, "name": name}, "ranges": [span]}
            record = {"id": f"TEST-{name}", "modified": "2024-01-01T00:00:00Z", **rating}
            records.writestr(
                f"{len(records.namelist())}.json", json.dumps({**record, "affected": [affected]})
            )
    monkeypatch.setenv("OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY", str(folder / "osv"))


class Watched:
    """One gate on a repository, with a baseline that has been through the journal's masking."""

    def __init__(self, repo: Repo, kind, peers=None, **options):
        self.repo, self.gate, self.peers = repo, gate(kind, **options), peers or {}
        try:
            baseline = self.gate.baseline(repo.context(peers=self.peers))
        except CannotCheck:
            baseline = None
        self.baseline = mask_all(json.loads(json.dumps(baseline)))

    def check(self, edits=None, **fields):
        self.repo.write(edits or {})
        fields = {"baseline": self.baseline, "peers": self.peers, **fields}
        result = self.gate.check(self.repo.context(**fields))
        return self.gate.beside(result, ()) if isinstance(self.gate, RunsTests) else result


def watch(folder, files, kind, /, **options):
    return Watched(Repo(folder, files), kind, **options)


def said(result):
    return "\n".join([f"{result.status}: {result.summary}", *result.details])
