"""A project whose `quick` workflow takes a moment, for tests about seals and git."""

from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from tests.support.project import Project, ok
from tests.support.remote import Clone, Remote

CHECK = {"name": "check", "run": "test ! -e broken"}


def lines(**edits):
    """Forty lines. `l3="x"` replaces the third."""
    return "".join(f"{edits.get(f'l{n}', f'line {n}')}\n" for n in range(1, 41))


class Branch(Project):
    """On the branch `work`, off a pushed `main` that trusts this machine's key."""

    def __init__(self, root, files=None):
        super().__init__(root, {"a.txt": lines(), "b.txt": "b\n", **(files or {})})
        self.write({".modegate/signers/me.pub": signing.public_key(state_home())})
        mode = {"default_action": "allow", "verify": ["seal"]}
        steps = {"steps": {"work": {"gates": [CHECK]}}}
        self.define(modes={"work": mode}, workflows={"quick": steps, "other": steps}, config={})
        self.remote = Remote(self)
        self.teammate = self.remote.teammate
        self.git("switch", "-qc", "work")

    write = Clone.write

    def seal(self, work, workflow="quick", commit=True, **options):
        """One whole run. `work` is files to write, or a function. Returns the run's id."""
        run = self.start(workflow, "Edit", **options)
        work() if callable(work) else self.write(work)
        ok(self.agent.mode("clear"))
        if commit:
            self.commit()
        return run

    def rebase(self):
        self.git("fetch", "-q")
        self.git("rebase", "-q", "origin/main")

    def merge(self, *options):
        self.git("fetch", "-q")
        self.git("merge", "-q", "--no-edit", *options, "origin/main")

    def amend(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--amend", "--no-edit")

    def publish(self):
        self.git("push", "-qf", "origin", "HEAD")
