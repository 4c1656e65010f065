"""A project on a branch, with a remote and a teammate, whose workflow runs no slow gate."""

import base64
import json

from tests.support.project import APPROVE, Project, ok
from tests.support.remote import Remote

LINES = [f"line {number}\n" for number in range(12)]
SKIPPED = {gate: {"skip": "Slow"} for gate in ("tests", "lint", "coverage", "sast", "dependencies")}


def text(**edits):
    """A file of twelve lines. `l3="x"` replaces the fourth."""
    return "".join(f"{edits[f'l{n}']}\n" if f"l{n}" in edits else LINES[n] for n in range(12))


class Team(Project):
    def __init__(self, root, *, remote=True, verdict=None, config=None):
        super().__init__(root, {"a.txt": text(), "b.txt": text(), "tax.txt": "rate 1\n"})
        review = {
            "needs": ["code"],
            **({"gates": [{"uses": "verdict", **verdict}]} if verdict else {}),
        }
        steps = {"code": {}, "review": review, "security": {"needs": ["review"]}}
        self.define(
            workflows={"light": {"steps": steps}}, config={"gates": SKIPPED, **(config or {})}
        )
        if remote:
            self.remote = Remote(self)
            self.teammate = self.remote.teammate
        self.git("switch", "-q", "-c", "work")

    def rebase(self, *options):
        self.git("pull", "-q", "--rebase", "--autostash", *options, "origin", "main")

    def merge(self, *options):
        self.git("pull", "-q", "--no-rebase", "--no-edit", *options, "origin", "main")

    def changed(self):
        return [file["path"] for file in ok(self.agent.mode("diff")).output["files"]]

    def reviewed(self, files, artifact=APPROVE):
        """A new run with these edits committed, in review, with a verdict."""
        self.start("light")
        self.edit(files)
        self.commit()
        ok(self.agent.mode("set", name="review"))
        ok(self.reviewer.mode("submit", name="verdict", artifact=artifact))

    def finish(self):
        """From review to the end. Returns what the seal states."""
        ok(self.agent.mode("set", name="security"))
        seal = json.loads((self.root / ok(self.agent.mode("clear")).output["seal"]).read_text())
        return json.loads(base64.b64decode(seal["payload"]))["predicate"]
