"""Runs of a one-step workflow, for the tests of the `tests` and `reproduction` gates."""

from tests.support.project import cli, code_of, ok

# A quick runner that reports as pytest does. Each line of a tests/*.py file is a test's name and a
# shell condition. A line `# needs FILE` keeps the file from loading while FILE is absent.
RUNNER = r"""code=0
echo '<testsuite name="pytest">'
for file in tests/*.py; do
  module=$(echo "${file%.py}" | tr / .)
  needed=$(sed -n 's/^# needs //p' "$file")
  if [ -n "$needed" ] && [ ! -e "$needed" ]; then
    echo "<testcase name='$module'><error message='collection failure'>absent</error></testcase>"
    code=1
    continue
  fi
  while read -r name condition; do
    [ "$name" = '#' ] && continue
    echo "<testcase classname='$module' name='$(eval echo "\"$name\"")'>"
    eval "$condition" || { echo "<failure message='$condition'/>"; code=1; }
    echo '</testcase>'
  done < "$file"
done
echo '</testsuite>'
exit $code
"""


class Work:
    """A run that is in its writing step. `unit` is the plan's only unit, if there is a plan."""

    def __init__(self, project, files, run="sh run.sh", mode="code", **unit):
        self.project, self.agent = project, project.agent
        (project.root / "test_calc.py").unlink()
        project.write({"run.sh": RUNNER, **files})
        steps = {"plan": {}} if unit else {}
        steps["work"] = {"mode": "work", "needs": list(steps), "gates": ["seal"]}
        gates = ["reproduction", "tests"] if mode == "debug" else ["tests"]
        work = {"default_action": "allow", "allow_clear": True, "verify": gates}
        planning = {"allowed_transitions": ["work"], "verify": ["plan", "approval"]}
        project.define(
            modes={"work": work, "plan": {**planning, "tools": {"safe": ["filesystem.read"]}}},
            workflows={"quick": {"steps": steps}},
            config={"gates": {"tests": {"run": run}}},
        )
        project.start("quick", "A change")
        if unit:
            plan = {"goal": "A change", "units": [{"id": "u", "acceptance": "It works", **unit}]}
            ok(self.agent.mode("submit", name="plan", artifact=plan))
            project.approve()
            ok(self.agent.mode("set", name="work"))

    def write(self, edits):
        """Path -> text, or None to delete."""
        for path in (path for path, text in edits.items() if text is None):
            (self.project.root / path).unlink()
        self.project.write({path: text for path, text in edits.items() if text is not None})

    def notes(self):
        return " ".join(self.project.events("baseline.taken")[0].baseline["notes"])

    def refused(self, edits=None):
        self.write(edits or {})
        result = self.agent.mode("clear")
        assert code_of(result) == "verification_failed"
        return result.error["message"]

    def seal(self, edits=None):
        """Finish, commit and verify with `--rerun`. Returns the tests gate's last result."""
        self.write(edits or {})
        run = self.project.status()["run"]
        seal = ok(self.agent.mode("clear")).output["seal"]
        self.project.commit()
        report = cli("verify", "--seal", seal, "--commit", "HEAD", "--rerun", "--json").json
        assert report["ok"] and report["waivers"] == [], report
        return [e for e in self.project.events("gate.checked", run) if e.gate == "tests"][-1]
