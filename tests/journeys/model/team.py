"""A world with a remote, where a teammate pushes to main while the run is on a branch."""

import subprocess
from typing import NamedTuple

from tests.journeys.model import sample
from tests.journeys.model.world import World, git


class Edit(NamedTuple):
    """`old` becomes `new` in a file. None for `old` makes the file, and for `new` deletes it."""

    path: str
    old: str | None
    new: str | None

    def applied(self, text):
        if self.old is None or self.new is None:
            return self.new
        return text and text.replace(self.old, self.new, 1)

    def holds_in(self, text):
        return text is None if self.new is None else self.new in (text or "")


def applied(edits, files):
    for edit in edits:
        files[edit.path] = edit.applied(files.get(edit.path))
        if files[edit.path] is None:
            del files[edit.path]


def attempt(root, *arguments):
    """Whether git succeeded."""
    command = ["git", "-c", "core.editor=true", *arguments]
    return not subprocess.run(command, cwd=root, capture_output=True).returncode


class TeamWorld(World):
    def __init__(self, folder, workflow, traits, transcript):
        super().__init__(folder, workflow, (*traits, "team"), transcript)
        self.remote, self.teammate = folder / "remote.git", folder / "teammate"
        self.main = dict(self.base)
        self.pushed = []  # every edit on the remote's main
        self.pending = []  # those that the branch has not taken in

    def publish(self):
        git(self.folder, "init", "-q", "--bare", "-b", "main", "--template=", str(self.remote))
        git(self.root, "remote", "add", "origin", str(self.remote))
        git(self.root, "push", "-qu", "origin", "main")
        git(self.root, "switch", "-qc", "work")
        self.clone(self.teammate)

    def clone(self, folder):
        git(self.folder, "clone", "-q", "--template=", self.remote.as_uri(), str(folder))

    def next_edits(self, random):
        """Upstream's next commit, which keeps the suite as it was."""
        number, cart = len(self.pushed) + 1, self.main[sample.CART]
        path = random.choice([sample.CART, sample.CART_TESTS, "shop/tax.py"])
        module, test = f"shop/part{number}.py", f"tests/test_part{number}.py"
        header = self.main[path].partition("\n")[0]
        choices = [
            [Edit(path, f"{header}\n", f"# Release {number}.\n")],
            [Edit(path, f"{header}\n", f"# Release {number}.\n")],
            [
                Edit(module, None, sample.function("value", number) + sample.UNTESTED),
                Edit(test, None, sample.check(f"part{number}", "part", f"part{number}.value()")),
            ],
        ]
        if sample.RETIRED in self.main:
            choices.append([Edit(sample.RETIRED, "", None)])
        if "sum(prices)" in cart:  # the very line that the run changes
            choices.append([Edit(sample.CART, "sum(prices)", "sum(list(prices))")])
        return random.choice(choices)

    def push_to_main(self, root, edits):
        """From a checkout that is at the remote's main."""
        applied(edits, self.main)
        paths = [edit.path for edit in edits]
        for path in paths:
            self.put(root / path, self.main.get(path))
        git(root, "add", "--", *paths)
        git(root, "commit", "-qm", f"Upstream {len(self.pushed)}", "--", *paths)
        git(root, "push", "-q", "origin", "HEAD:main")
        self.say(f"  main gets {edits}")
        self.pushed += edits
        self.pending += edits

    def teammate_goes_to(self, branch):
        git(self.teammate, "fetch", "-q")
        git(self.teammate, "checkout", "-qfB", branch, f"origin/{branch}")

    def took_in(self, agent, cleanly):
        """The branch now has main, so all that the model remembers of files moves along."""
        edits, self.pending = self.pending, []
        self.has_new_base |= bool(edits)
        # After a conflict the code has changed, which is all that an objection asks for.
        shown = [review.content for review in self.reviews if review.approves or cleanly]
        for files in (self.base, agent.right, agent.on_entry, *shown):
            applied(edits, files)
        self.base_commit = git(self.root, "merge-base", "HEAD", "origin/main").strip()
        return edits

    def reviewed(self, approves, by_person):
        super().reviewed(approves, by_person)
        self.reviews[-1].diff = self.cli("diff", self.run)[1]

    def judge_the_branch(self):
        """A new run, as `verify --range` advises."""
        self.say("  modegate start quick --base origin/main")
        self.workflow, self.writer, self.passed, self.down_at_start = "quick", "code", None, False
        self.reviews.clear()
        self.begin(base="origin/main")
