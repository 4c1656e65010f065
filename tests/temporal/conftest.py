import pytest

from tests.support.approvers import Approvers
from tests.support.sealing import CHECK


@pytest.fixture
def people(tmp_path):
    return Approvers(tmp_path / "people")


@pytest.fixture
def ledger(tmp_path):
    """Each time that the step `ship` runs, it adds its folder here."""
    (file := tmp_path / "ledger").touch()
    return file


@pytest.fixture
def shipping(branch, people, ledger):
    """`ships` has an agent's step and then a command, which waits while `LEDGER.hold` exists.

    `asks` is the same, with an approval between them.
    """
    run = f'pwd >> "{ledger}"; while [ -e "{ledger}.hold" ]; do sleep 0.1; done; cat b.txt'
    ship = {"needs": ["work"], "run": run}
    branch.git("switch", "-q", "main")
    people.allow(branch.root, "lead")
    branch.define(
        workflows={
            "ships": {"steps": {"work": {"gates": [CHECK]}, "ship": ship}},
            "asks": {"steps": {"work": {"gates": [CHECK, "approval"]}, "ship": ship}},
        }
    )
    branch.publish()
    branch.git("switch", "-qC", "work")
    return branch
