"""A private Temporal development server, and workers that each have a machine of their own."""

import os
import socket
import subprocess

import psutil

from tests.support.driver import MODEGATE, eventually
from tests.support.hosts.world import require
from tests.support.machines import Machine
from tests.support.tools import TOOLS

TEMPORAL = TOOLS / "temporal/bin/temporal"
PATIENCE = 180  # seconds; only a failing test waits so long


class DevServer:
    """On loopback only, with no web UI. It keeps its state in a file, so it can be restarted."""

    def __init__(self, folder):
        require(TEMPORAL.exists(), "Temporal is not installed: run .ci/install-temporal")
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        place = ("--ip", "127.0.0.1", "--port", str(self.port), "--headless")
        offline = ("--dynamic-config-value", "frontend.enableServerVersionCheck=false")
        with open(self.folder / "server.log", "ab") as log:
            self.process = subprocess.Popen(
                [TEMPORAL, "server", "start-dev", *place, *offline, "--db-filename", "temporal.db"],
                cwd=self.folder,
                env={"HOME": str(self.folder)},
                stdout=log,
                stderr=log,
            )
        eventually(self._is_ready, PATIENCE)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def cli(self, *arguments):
        command = [TEMPORAL, *arguments, "--address", self.address]
        return subprocess.run(command, env={"HOME": str(self.folder)}, capture_output=True)

    def listens_on(self):
        sockets = psutil.Process(self.process.pid).net_connections()
        return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "server.log").read_text()
        is_up = ("127.0.0.1", self.port) in self.listens_on()
        return (
            is_up and not self.cli("operator", "namespace", "describe", "-n", "default").returncode
        )


class Worker(Machine):
    """Its key goes to the folder `keys`, all of which it trusts."""

    def __init__(self, remote, server, keys, *options):
        super().__init__(remote)
        keys.mkdir(exist_ok=True)
        (keys / f"{self.root.name}.pub").write_text(self.key.read_text())
        self.command = [*MODEGATE, "worker", "--temporal", server.address, "--key", keys, *options]
        self.log, self.process = self.root.with_name(f"{self.root.name}.log"), None

    def start(self):
        env = {**os.environ, "MODEGATE_HOME": str(self.home), "WORKER": self.root.name}
        with open(self.log, "ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.root, env=env, stdout=log, stderr=log
            )
        return self

    def wait_for(self, text):
        eventually(lambda: text in self.log.read_text(), PATIENCE)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
