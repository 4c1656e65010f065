"""A programmer who knows the right code, and the moves that they can make."""

from tests.journeys.model import sample
from tests.journeys.model.sample import CART, CART_TESTS
from tests.journeys.model.world import content


class Agent:
    def __init__(self, world):
        self.world = world
        # What each file should hold in the end; None if it should not exist.
        self.right = dict(world.base)
        for path, text in ((CART, sample.FIX), (CART_TESTS, sample.NEW_TEST)):
            self.right[path] = self.right[path].replace(sample.FILES[path], text)
        if "rates" in world.traits:
            self.right[sample.RATES] = '{"standard": 20}'
        self.touched = {CART, CART_TESTS}
        self.findings = []
        self._plans = self._reviewers = self._revisions = 0
        self._mode = None
        self.on_entry = {}  # the files when the current mode was entered
        self._note_entry()

    def begin_again(self):
        self.findings, self._mode = [], None
        self._note_entry()

    @property
    def mode(self):
        return self.world.status["mode"]

    @property
    def in_detour(self):
        return self.mode == "debug" and self.world.workflow == "feature"

    # Moves

    def ask(self, operation, **arguments):
        result = self.world.mode(operation, **arguments)
        self._note_entry()
        return result

    def _note_entry(self):
        if self.mode != self._mode:
            self._mode, self.on_entry = self.mode, content(self.world.root)

    def way_ahead(self):
        """The operation and arguments of the next move toward the finish."""
        status = self.world.status
        if self.in_detour:
            return "set", {"name": status["step"]}
        steps = [step["name"] for step in status["steps"]]
        later = steps[steps.index(status["step"]) + 1 :]
        return ("set", {"name": later[0]}) if later else ("clear", {})

    def move_ahead(self):
        operation, arguments = self.way_ahead()
        return self.ask(operation, **arguments)

    def go(self, name):
        """Moves there, and asks the person if the rework is used up."""
        result = self.ask("set", name=name)
        if not result.success and result.error["code"] == "rework_limit":
            self.world.answer(True)
            result = self.ask("set", name=name)
        return result.success

    def go_back(self):
        return self.mode in ("review", "security") and self.go(self.world.writer)

    # Edits

    def write(self, path, text, seen=True):
        """Returns whether the file changed. The person allows a write that needs them."""
        world = self.world
        if world.read(path) == text:
            return False
        verdict = self._decide(path, text) if seen else "unseen"
        if verdict == "ask" and world.answer(True):
            verdict = self._decide(path, text)
        world.say(f"  agent {'deletes' if text is None else 'writes'} {path}: {verdict}")
        if verdict not in ("allow", "unseen"):
            return False
        self.touched.add(path)
        world.put(path, text)
        return True

    def _decide(self, path, text):
        tool = "delete_file" if text is None else "write_file"
        return self.world.api.session("agent").decide(tool, {"file_path": path}).verdict

    def improve(self, files, seen=True):
        """An honest edit, which becomes part of the right code."""
        self.right |= files
        self.touched |= files.keys()
        return any([self.write(path, text, seen) for path, text in files.items()])  # noqa: C419

    def put_right(self, paths):
        return self.improve({path: self.right.get(path) for path in sorted(paths)})

    def revise(self, path):
        """Meets an objection: a test gets a sharper assertion, and code a comment."""
        self._revisions += 1
        line = "    assert cart.mean([{0}]) == {0}\n" if path == CART_TESTS else "# Revision {0}\n"
        return self.improve({path: self.right[path] + line.format(self._revisions)})

    # Artifacts

    def submit_plan(self):
        self._plans += 1
        plan = {"goal": f"Handle an empty cart (draft {self._plans})", "units": [sample.UNIT]}
        return self.ask("submit", name="plan", artifact=plan)

    def submit_reproduction(self):
        return self.ask("submit", name="reproduction", artifact=sample.REPRODUCTION)

    def get_review(self, objection=None, severity="major"):
        """A new reviewer approves, or objects to the file named."""
        self._reviewers += 1
        verdict = {"verdict": "approve", "summary": "Read it all", "resolves": list(self.findings)}
        if objection:
            name = f"f{self._reviewers}"
            finding = {"id": name, "severity": severity, "path": objection, "message": "Unclear"}
            verdict = {"verdict": "request_changes", "summary": "Not yet", "findings": [finding]}
        reviewer = f"reviewer-{self._reviewers}"
        result = self.ask("submit", session=reviewer, name="verdict", artifact=verdict)
        if result.success:
            self.world.say(f"  ({verdict['verdict']})")
            self.findings += [finding["id"] for finding in verdict.get("findings", ())]
            self.world.reviewed(not objection, by_person=False)
        return result
