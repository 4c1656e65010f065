import pytest

from orchestrator.definitions.catalog import Catalog
from orchestrator.gates.registry import kinds
from orchestrator.journal.home import state_home
from orchestrator.policy.decide import judge
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.tools import Call


class BuiltIns:
    """The built-in modes, judging calls in a project whose remote is on GitHub."""

    def __init__(self, project):
        self.project, self._rules = project, {}
        self.git = project.git
        self.git("remote", "add", "origin", "git@github.com:acme/calc.git")

    def decide(self, mode, call, **config):
        """`call` is a shell command, or a tool's name and arguments."""
        root = self.project.root
        if mode not in self._rules:
            self._rules[mode] = Catalog(root, kinds()).for_mode(mode)
        rules = self._rules[mode]
        name, arguments = ("bash", {"command": call}) if isinstance(call, str) else call
        run_paths = RunPaths(root, state_home(), {**rules["config"], **config})
        return judge(Call.named(name, arguments, str(root)), rules, mode, run_paths)

    def expect(self, mode, **calls_by_verdict):
        wrong = {
            str(call): f"not {verdict}: {decision.reason}"
            for verdict, calls in calls_by_verdict.items()
            for call in calls
            if (decision := self.decide(mode, call)).verdict != verdict
        }
        assert not wrong, "\n".join(f"{call}  {why}" for call, why in wrong.items())


@pytest.fixture
def modes(project):
    return BuiltIns(project)
