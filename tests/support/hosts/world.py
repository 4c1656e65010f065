"""A place to run real hosts: a fresh home, an empty environment and no network but loopback.

world = World(tmp_path)
world.model.on("TASK", script)
world.install("claude-code", repo)          # `modegate init`, then the person's trust
world.ask("claude-code", "TASK", cwd=repo)
world.run(["modegate", "run", "feature"], cwd=repo)     # hosts in use are on its PATH
"""

import os
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support.hosts.model import Model
from tests.support.hosts.registry import RIGS

PORT = 8787  # Each command has a network of its own, so one port serves all.
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
INSIDE = Path(__file__).with_name("inside.py")


def require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


class World:
    url = f"http://127.0.0.1:{PORT}"
    python = sys.executable

    def __init__(self, folder, state_home=None):
        self.home, self.bin, scratch = (folder / name for name in ("home", "bin", "scratch"))
        for path in (self.home, self.bin, scratch):
            path.mkdir(parents=True)
        self.state_home = Path(state_home or folder / "state")
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(scratch),
            "PATH": f"{self.bin}:{Path(sys.executable).parent}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "MODEGATE_HOME": str(self.state_home),
        }
        if node := shutil.which("node"):
            (self.bin / "node").symlink_to(node)
        self.rigs = {}
        self._started = []
        self.model = Model(self.rigs)

    def use(self, host):
        """Put a host on PATH, pointed at the scripted model."""
        if host not in self.rigs:
            rig = RIGS[host](self)
            require(rig.binary().exists(), f"{host} is not installed: run .ci/install-hosts")
            (self.bin / rig.program).symlink_to(rig.binary())
            self.env.update(rig.prepare())
            self.rigs[host] = rig
        return self.rigs[host]

    def install(self, host, repo, *options):
        rig = self.use(host)
        self.modegate("init", "--host", host, "--no-try", *options, cwd=repo)
        rig.trust(repo)
        return rig

    def ask(self, host, prompt, *options, cwd, **keywords):
        """One headless run of a host, which must succeed."""
        return self.run([*self.use(host).command(prompt), *options], cwd=cwd, **keywords)

    def play(self, host, script, *options, cwd, prompt="", **keywords):
        """One headless run in which the model follows `script`, which must reach its end."""
        marker, ended = f"ZEBRA{uuid.uuid4().hex}", []

        def whole(heard):
            yield from script(heard)
            ended.append(True)

        self.model.on(marker, whole)
        done = self.ask(host, f"{prompt} {marker}".strip(), *options, cwd=cwd, **keywords)
        assert ended, f"the script did not reach its end:\n{done.stdout}\n{done.stderr}"
        return done

    def modegate(self, *arguments, cwd, **keywords):
        """A command typed by a person. Scripts may call this while a host runs."""
        return self.run(["modegate", *arguments], cwd=cwd, **keywords)

    def processes(self):
        """What is running below the commands that this world has started."""
        roots = [psutil.Process(root.pid) for root in self._started if root.poll() is None]
        return [process for root in roots for process in root.children(recursive=True)]

    def run(self, command, *, cwd, env=None, check=True, timeout=300, input=""):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.start(command, cwd=cwd, env=env, text=True, **pipes) as process:
            stdout, stderr = process.communicate(input, timeout)
        if check:
            assert process.returncode == 0, f"{command} failed:\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    @contextmanager
    def start(self, command, *, cwd, env=None, **popen):
        """A running command. Leaving ends all it started, and raises what a script raised."""
        require(shutil.which("unshare"), "isolating a host needs unshare, from util-linux")
        ours, theirs = socket.socketpair()
        inside = [sys.executable, "-IS", INSIDE, str(theirs.fileno()), str(PORT)]
        with theirs:
            process = subprocess.Popen(
                [*UNSHARE, *inside, *command],
                cwd=cwd,
                env={**self.env, **(env or {})},
                pass_fds=[theirs.fileno()],
                **popen,
            )
        self._started.append(process)
        with ours, process:
            _, listeners, _, _ = socket.recv_fds(ours, 1, 1)
            require(listeners, "this machine does not allow user namespaces")
            with self.model.serve(socket.socket(fileno=listeners[0])) as server:
                try:
                    yield process
                finally:
                    process.kill()
                    server.shutdown()
        if self.model.failures:
            raise self.model.failures[0]
