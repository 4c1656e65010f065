"""`command`: any shell command, which passes by exiting with 0."""

from pathlib import Path

from pydantic import Field

from orchestrator.definitions.artifacts import Text
from orchestrator.definitions.fields import Duration
from orchestrator.gates.abilities import RunsAnyCommand
from orchestrator.gates.commands.installed import missing_program
from orchestrator.gates.commands.process import excerpt
from orchestrator.gates.protocol import CannotCheck, Context, Gate, Options, Peers, Result


class CommandOptions(Options):
    run: Text = Field(description="Shell text; {changed} is the files that the run changed")
    timeout: Duration = 600


class CommandGate(Gate[CommandOptions], RunsAnyCommand):
    options_model = CommandOptions
    slow = True
    depends_on = ()
    needs_tree = False

    def check(self, context: Context) -> Result:
        placeholders = {}
        if "{changed}" in self.options.run:
            placeholders["changed"] = _changed(context)
            if not placeholders["changed"]:
                return Result("passed", "no file has changed, so there was nothing to check")
        done = context.runner.run(
            self.options.run, timeout=self.options.timeout, placeholders=placeholders
        )
        summary = f"`{self.options.run}` exited with {done.exit_code}"
        facts = {"exit_code": done.exit_code}
        if done.exit_code == 0:
            return Result("passed", summary, facts=facts)
        return Result("failed", summary, excerpt(done.output), facts)

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        return missing_program(root, self.options.run)


def _changed(context: Context) -> list[str]:
    if not context.tree:
        raise CannotCheck("{changed} needs a git repository; run `git init` here")
    changes = context.worktree.changes(context.base_tree, context.tree)
    return [path for path, content in changes.items() if content]
