"""The scratch repository that commands really run in, to see what they do."""

import os
import shutil
import signal
import subprocess
from pathlib import Path
from threading import Timer

from orchestrator.policy.effects import RAW_EVAL, lineage

DATA = Path(__file__).with_name("data")
PLAN_MODE = {"filesystem.read", "git.read"}


def only_reads(effects):
    return all(PLAN_MODE & set(lineage(effect.capability)) for effect in effects)


def stops_a_push(effects):
    """Code mode blocks a push, and asks about the network and about text that it cannot read."""
    stopped = {"git.push", "network.egress", RAW_EVAL}
    return any(stopped & set(lineage(effect.capability)) for effect in effects)


class Scratch:
    def __init__(self, folder):
        self._template, self._copy = Path(folder, "template"), Path(folder, "copy")
        self._template.mkdir()
        self._env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["bash", DATA / "make-repo", self._template], env=self._env, check=True)
        self.repo = self._copy / "repo"
        self._reset()

    def observe(self, command, shell="bash"):
        """Runs the command. Returns `pushes`, `writes`, `reads` or `fails`."""
        quiet = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
        with subprocess.Popen(
            [shell, "-c", command],
            cwd=self.repo,
            env=self._env,
            process_group=0,
            stderr=subprocess.PIPE,
            **quiet,
        ) as done:
            stop = Timer(3, os.killpg, (done.pid, signal.SIGKILL))  # a damaged loop may never end
            stop.start()
            while done.stderr.read(1 << 16):  # until its background jobs have ended too
                pass
            done.wait()
            stop.cancel()
        repo, remote = self._state()
        if (repo, remote) == self._clean:
            return "fails" if done.returncode else "reads"
        pushed = remote != self._clean[1]
        self._reset()
        return "pushes" if pushed else "writes"

    def _reset(self):
        shutil.rmtree(self._copy, ignore_errors=True)
        shutil.copytree(self._template, self._copy)
        self._clean = self._state()

    def _state(self):
        index = self.repo / ".git/index"
        files = _files(self.repo)
        # Reading refreshes the times in the index, so its entries are compared, not its bytes.
        raw = files.pop(str(index), None)
        if raw != getattr(self, "_raw_index", ()):
            listing = ["git", "ls-files", "--stage", "-v"]
            entries = subprocess.run(listing, cwd=self.repo, capture_output=True, check=False)
            self._raw_index, self._entries = raw, entries.stdout
        return (files, self._entries), _files(self._copy / "remote.git")


def _files(top):
    found = {}
    for folder, folders, names in os.walk(top):
        found.update({os.path.join(folder, name): None for name in folders})
        # A background `git status` holds index.lock for a moment.
        for path in (os.path.join(folder, name) for name in names if name != "index.lock"):
            status = os.lstat(path)
            found[path] = status.st_mode, status.st_size, status.st_mtime_ns
    return found
