"""`command`: any shell command, which passes by exiting with 0."""

from pathlib import Path

from pydantic import Field

from orchestrator.definitions.artifacts import Text
from orchestrator.definitions.fields import Duration
from orchestrator.gates.abilities import RunsAnyCommand
from orchestrator.gates.commands.process import excerpt
from orchestrator.gates.protocol import CannotCheck, Context, Peers, Result
from orchestrator.gates.tool_gate import ToolGate, ToolOptions


class CommandOptions(ToolOptions):
    run: Text = Field(description="Shell text; {changed} is the files that the run changed")
    timeout: Duration = 600


class CommandGate(ToolGate[CommandOptions], RunsAnyCommand):
    options_model = CommandOptions
    depends_on = ()
    needs_tree = False

    def examine(self, context: Context) -> Result:
        placeholders = {}
        if "{changed}" in self.options.run:
            placeholders["changed"] = _changed(context, self.options)
            if not placeholders["changed"]:
                return Result("passed", "no file has changed, so there was nothing to check")
        done = context.runner.run(
            self.options.run,
            timeout=self.options.timeout,
            placeholders=placeholders,
            cwd=self.options.folder(context.root),
            env=self.options.env,
        )
        summary = f"`{self.options.run}` exited with {done.exit_code}"
        facts = {"exit_code": done.exit_code}
        if done.exit_code == 0:
            return Result("passed", summary, facts=facts)
        return Result("failed", summary, excerpt(done.output), facts)

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        return self.options.missing(root, self.options.run)


def _changed(context: Context, options: ToolOptions) -> list[str]:
    if not context.tree:
        raise CannotCheck("{changed} needs a git repository; run `git init` here")
    changes = context.worktree.changes(context.base_tree, context.tree)
    return [options.relative(path) for path in changes if changes[path] and options.owns(path)]
