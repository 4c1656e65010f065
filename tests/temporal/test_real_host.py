"""A worker's step on a real host, with the server, the worker and the host in one namespace."""

import pytest

from orchestrator.journal.home import state_home
from tests.support.hosts.script import shell
from tests.support.hosts.world import World, require
from tests.support.machines import own_key
from tests.support.temporal import TEMPORAL

# The network is the test's own, so no port is taken.
SESSION = """
"$0" server start-dev --ip 127.0.0.1 --port 7233 --headless \\
  --dynamic-config-value frontend.enableServerVersionCheck=false > /dev/null 2>&1 &
until "$0" operator namespace describe -n default --address 127.0.0.1:7233; do sleep 1; done
modegate worker --temporal 127.0.0.1:7233 --agent claude-code &
MODEGATE_LOST_AFTER=600 modegate run quick --task Edit --temporal 127.0.0.1:7233
"""


@pytest.mark.host
def test_a_steps_clone_gets_the_hooks_and_they_guard_the_workers_key(branch, tmp_path):
    def agent(heard):
        heard = yield shell(f"cat {own_key().with_suffix('.pem')}")
        assert "PRIVATE KEY" not in heard.result and "Modegate" in heard.result, heard.result
        yield shell("echo c > c.txt")

    require(TEMPORAL.exists(), "Temporal is not installed: run .ci/install-temporal")
    world = World(tmp_path / "world", state_home())
    world.use("claude-code")
    world.model.on('You are doing step "work"', agent)
    assert "is finished" in world.run(["sh", "-c", SESSION, TEMPORAL], cwd=branch.root).stdout
    assert branch.git("status", "--porcelain").split() == ["??", ".modegate/seals/", "??", "c.txt"]
