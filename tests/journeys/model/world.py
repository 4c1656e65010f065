"""A real repository with a run in it, and a record of what really happened there.

Modegate is reached only through its public API and its command.
"""

import ast
import contextlib
import io
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

from orchestrator import ModegateError, Orchestrator
from orchestrator.cli.main import main
from tests.journeys.model import sample


class Violation(Exception):
    """A guarantee was broken. Failures are grouped by `cause`, so it holds nothing that varies."""

    def __init__(self, cause, detail=""):
        super().__init__(f"{cause}\n{detail}".strip())
        self.cause = cause


@dataclass
class Review:
    content: dict
    approves: bool
    by_person: bool
    diff: str = ""


def git(root, *arguments):
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, f"git {' '.join(arguments)}: {done.stderr}"
    return done.stdout


def content(root):
    """The files that git shows to somebody who reads the change, without the seals."""
    paths = git(root, "ls-files", "-zco", "--exclude-standard").split("\0")
    paths = [p for p in paths if (root / p).is_file() and not p.startswith(".modegate/seals/")]
    return {path: (root / path).read_text() for path in paths}


def suite_log(outside):
    """Takes the log: for each run of the suite, whether each (file, title) passed."""
    log = outside / "log"
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return [
        {(path, title.partition("[")[0]): not problem for path, title, problem in cases}
        for cases in map(ast.literal_eval, lines)
    ]


class World(contextlib.ExitStack):
    def __init__(self, folder, workflow, traits, transcript):
        super().__init__()
        self.folder, self.root, self.outside = folder, folder / "shop", folder / "outside"
        self.workflow, self.traits, self.say = workflow, traits, transcript.append
        self.writer = {"feature": "code", "bugfix": "debug"}[workflow]
        self.base = dict(sample.FILES)
        self.persons = {}  # the person's own files, as they last left them
        for trait in traits:
            self.base |= sample.TRAITS.get(trait, {})
            self.persons |= sample.UNCOMMITTED.get(trait, {})
        self.reviews = []
        self.granted = []  # every line of the requests that the person approved
        self.down_at_start = False  # of the run, or of its time on a new base
        self.has_new_base = False  # and the suite has not run on it
        self.passed = None  # the tests that a gate saw pass; None until the suite has run
        self.altered = False  # whether the patch was changed after it was sealed
        self._meanwhile = None

    def start(self):
        self.outside.mkdir()
        environment = {
            "HOME": str(self.outside),
            "XDG_CONFIG_HOME": str(self.outside),
            "MODEGATE_HOME": str(self.folder / "state"),
            "OUTSIDE": str(self.outside),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.enter_context(mock.patch.dict(os.environ, environment))
        settings = "[user]\nname = Test\nemail = test@example.com\n[maintenance]\nauto = false\n"
        (self.outside / ".gitconfig").write_text(settings)
        for path, text in self.base.items():
            self.put(path, text)
        git(self.root, "init", "-qb", "main", "--template=")
        self.commit()
        self.base_commit = git(self.root, "rev-parse", "HEAD").strip()
        self.publish()
        for path, text in self.persons.items():
            self.put(path, text)
        self.set_service(up="service" not in self.traits)
        self.enter_context(contextlib.chdir(self.root))
        self.api = Orchestrator(self.root)
        self.callback(lambda: self.api.close())
        self.begin()

    def publish(self):
        """Nobody else works on this repository."""

    def begin(self, **options):
        self.run = self.api.start(self.workflow, "The mean of an empty cart is 0", **options)
        self.seal = self.root / ".modegate" / "seals" / f"{self.run}.json"
        self.status = None
        self._observe()

    # Files

    def read(self, path):
        return (self.root / path).read_text() if (self.root / path).exists() else None

    def put(self, path, text):
        """Writes a file, or deletes it for None, with no hook to see it."""
        if text is None:
            (self.root / path).unlink(missing_ok=True)
        else:
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)

    def git(self, *arguments):
        self.say(f"  git {' '.join(arguments)}")
        return git(self.root, *arguments)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Work", "--allow-empty")

    def set_service(self, up):
        self.say(f"  the service is {'up' if up else 'down'}")
        (self.outside / "down").touch()
        if up:
            (self.outside / "down").unlink()

    def write_during_next_suite(self, path, text, persons):
        self._meanwhile = (path, text, persons)
        (self.outside / "meanwhile").write_text(f"{self.root / path}\n{text}")

    # Modegate

    @property
    def finished(self):
        return self.status["mode"] is None

    def mode(self, operation, session="agent", **arguments):
        result = self.api.session(session).mode(operation, **arguments)
        answer = "ok" if result.success else "{code}: {message}".format(**result.error)
        asked = f"{session}: {operation} {arguments.get('name', '')}".strip()
        self.say(f"  {asked} -> {answer}".replace("\n", "\n      "))
        self._observe()
        if not result.success and result.error["code"] == "internal_error":
            raise Violation("an internal error", answer)
        return result

    def answer(self, granted):
        """The person answers what waits. Returns whether anything did."""
        try:
            requests = self.api.approve() if granted else self.api.reject(reason="Not like this")
        except ModegateError as error:
            self.say(f"  person: {error}")
            return False
        for request in requests:
            self.say(f"  person {'approves' if granted else 'rejects'}: {request['title']}")
            self.granted += request["lines"] if granted else []
            if request["kind"] == "gate" and request["step"] == "review":
                title = request["title"].lower()
                if "as its reviewer" in title or "overrule" in title:
                    self.reviewed(granted, by_person=True)
        self._observe()
        return True

    def reviewed(self, approves, by_person):
        self.reviews.append(Review(content(self.root), approves, by_person))

    def cli(self, *arguments):
        """The command's exit code and output."""
        output = io.StringIO()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            code = main([str(argument) for argument in arguments])
        return code, output.getvalue()

    def kill_during(self, operation, arguments, moment):
        """Makes a move in another process, which gets SIGKILL part of the way through.

        That is while the suite runs if `moment` is None, and otherwise once the process has
        started that many programs or moved that many files.
        """
        self.api.close()  # a connection to SQLite must not cross a fork
        if not (child := os.fork()):
            try:
                self._arm(moment)
                Orchestrator(self.root).session("agent").mode(operation, **arguments)
            finally:
                os._exit(0)
        killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        (self.outside / "kill").unlink(missing_ok=True)
        self.say(f"  agent: {operation} {arguments} -> {'killed' if killed else 'ended first'}")
        self.api = Orchestrator(self.root)
        self._observe(killed)
        return killed

    def _arm(self, moment):
        if moment is None:
            (self.outside / "kill").write_text(str(os.getpid()))
            return
        countdown = iter(range(moment))

        def count(event, _):
            if event in ("subprocess.Popen", "os.rename") and next(countdown, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)

    def _observe(self, killed=False):
        disturbed = self._meanwhile and not (self.outside / "meanwhile").exists()
        if disturbed:
            (path, text, persons), self._meanwhile = self._meanwhile, None
            self.say(f"  ({path} was written while the suite ran)")
            self.persons |= {path: text} if persons else {}
        for outcomes in suite_log(self.outside):
            if self.passed is None:
                self.down_at_start |= (self.outside / "down").exists()
            elif self.has_new_base and (self.outside / "down").exists():
                self.down_at_start = True  # a limit of G10, which docs/security.md states
                self.passed.discard(sample.NEEDS_THE_SERVICE)
            # Results that were lost or voided were not seen.
            if not (killed or disturbed):
                self.has_new_base = False
                self.passed = (self.passed or set()) | {t for t, ok in outcomes.items() if ok}
        self.status = self.api.status(self.run)
