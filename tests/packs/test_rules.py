"""A policy, a bundle, named approvals and parallel units, in a run that travels."""

import shutil

import pytest

from tests.support import units
from tests.support.approvers import Approvers
from tests.support.bundles import Bundle
from tests.support.driver import Stage
from tests.support.machines import Machine, own_key
from tests.support.project import cli
from tests.support.sealing import CHECK
from tests.support.units import WRITE, unit

pytestmark = pytest.mark.slow


def done(ran, code=0):
    assert ran.code == code, ran.out + ran.err
    return ran


def test_a_policy_a_bundle_and_signatures_hold_on_a_machine_that_has_none_of_them(
    branch, file, policies, tmp_path
):
    acme, people = Bundle(tmp_path / "acme"), Approvers(tmp_path / "people")
    gates = [CHECK, {"uses": "approval", "count": 2}]
    signed = {"extends": "ship", "steps": {"build": {"gates": gates}}}
    branch.git("switch", "-q", "main")
    people.allow(branch.root, "ana", "ben")
    branch.define(workflows={"signed": signed}, config={"bundles": {"acme": acme.pin}})
    branch.publish()
    branch.git("switch", "-qC", "work")
    done(cli("bundle", "fetch"))
    policy = policies.named(require=["secrets"], unwaivable=["secrets"], protect=["a.txt"])
    done(cli("run", "signed", "--agent-command", "echo done >> b.txt"), 3)
    done(cli("approve", "--sign", people.key("ana")))
    done(cli("pack", "--output", file))
    policies.unset()

    other, resume = Machine(branch.remote), ("run", "--resume", file, "--key", own_key())
    shutil.move(acme.root, away := tmp_path / "away")
    waiting = done(other.cli(*resume, "--agent-command", "false"), 3)
    assert "1 more of: ben@example.com" in waiting.out
    assert "unwaivable" in done(other.cli("waive", "secrets", "--reason", "No time"), 1).err
    assert "counts once" in done(other.cli("approve", "--sign", people.key("ana")), 1).err
    done(other.cli("approve", "--sign", people.key("ben")))
    done(other.cli(*resume))

    shutil.move(away, acme.root)
    other.commit()
    rules = ("--require", "signed", "--policy", policy, "--key", other.key)
    done(other.cli("verify", "--range", "origin/main..HEAD", *rules))


def test_a_unit_that_is_not_merged_travels_there_and_back(branch, other, file, tmp_path):
    stage = Stage(branch, tmp_path / "stage")
    units.begin(stage, [unit("x"), unit("y"), unit("z", "x")], attempts=1)
    branch.publish()
    other.git("fetch", "-q")
    strays = f"{WRITE}; echo more >> README.md"
    assert "Adopt changes to 1 file" in done(units.drive(stage, x=strays), 1).out
    done(cli("pack", "--output", file))

    done(other.cli("unpack", file, "--key", own_key()))
    assert not (other.root / "x.txt").exists()
    done(other.cli("approve"))
    done(other.cli("pack", "--output", file))
    done(other.cli("run", "--resume", stage.id, "--agent-command", stage.command))
    assert sorted((stage.folder / "units").read_text().split()) == ["x", "y", "z"]
    assert [(other.root / f"{name}.txt").read_text() for name in "xyz"] == ["x\n", "y\n", "z\n"]
    assert (other.root / "README.md").read_text() == "more\n"
    done(other.cli("verify", stage.id))

    done(cli("run", "--resume", file, "--key", other.key))
    assert units.started(stage) == ["x", "y", "z"] and not units.left_behind(stage)
