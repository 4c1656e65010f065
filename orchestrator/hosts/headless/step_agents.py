"""Which agent does each step of a driven run, and the check that its host runs our hook."""

import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from orchestrator.engine.driver.agents import Agent, CommandAgent
from orchestrator.engine.driver.folder import Options
from orchestrator.errors import BadInput, Refused
from orchestrator.hosts import hosts_with, load
from orchestrator.hosts.headless.host import HeadlessHost
from orchestrator.hosts.setup.install import in_force, install, installers
from orchestrator.hosts.setup.installer import Finding, Installer
from orchestrator.hosts.setup.project import Project
from orchestrator.journal.snapshot import WorkflowSpec

AGENTS: dict[str, type[HeadlessHost]] = {
    host: load(host, "headless").AGENT for host in hosts_with("headless")
}
_CHOICES = ", ".join(AGENTS)


class StepAgents:
    """A step's own `agent` and `model` override those of the command line."""

    def __init__(self, workflow: WorkflowSpec, options: Options) -> None:
        self._steps = {name: step for name, step in workflow["steps"].items() if step["mode"]}
        self._options = options
        require_known(options.agent, "--agent")
        for name, step in self._steps.items():
            require_known(step["agent"], f"The `agent` of step {name}")
            if not (step["agent"] or options.agent or options.agent_command):
                raise BadInput(
                    f"Step {name} has no agent. Give --agent ({_CHOICES}), or --agent-command."
                )
        chosen = {step["agent"] or options.agent for step in self._steps.values()}
        self.hosts = sorted(filter(None, chosen))
        self.has_command = None in chosen

    def agents(self, root: str, home: str) -> dict[str, Agent]:
        options, agents = self._options, dict[str, Agent]()
        for name, step in self._steps.items():
            if host := step["agent"] or options.agent:
                # One host's model means nothing to another.
                model = step["model"] or (options.model if host == options.agent else None)
                agents[name] = AGENTS[host](root, home, model)
            else:
                agents[name] = CommandAgent(options.agent_command or "")
        return agents


def require_known(host: str | None, where: str) -> None:
    if host is not None and host not in AGENTS:
        raise BadInput(
            f"{where} is '{host}', and must be one of: {_CHOICES}. "
            "For any other program, use --agent-command."
        )


def prove_hooks(root: Path, hosts: Collection[str]) -> None:
    """Refuse unless each host is installed, and would have its calls judged in this worktree."""
    for host in map(in_force, installers(Project(root), hosts)):
        if not shutil.which(host.program):
            raise Refused(f"`{host.program}` is not on PATH. Install it, or choose another agent.")
        if failed := next((f for f in _findings(host) if f.state == "failed"), None):
            raise Refused(
                f"No {host.name} agent was started in {root}: {failed.detail}. {failed.fix}"
            )


def extend_hooks(worktree: Path, hosts: Collection[str]) -> None:
    """Install the hooks in a new worktree, and prove them. It starts with no untracked files."""
    install(Project(worktree), list(hosts))
    try:
        prove_hooks(worktree, hosts)
    except Refused as error:
        advice = (
            f"That worktree is removed again. Trust {worktree.parent}, where they are all made."
        )
        raise Refused(f"{error}\n{advice}") from error


def _findings(host: Installer) -> Iterator[Finding]:
    from orchestrator.hosts.setup import probes  # the MCP client takes seconds to load

    with probes.trial_run() as trial:
        yield probes.probe_hook(host, trial)
        yield from host.findings()
        yield probes.probe_server(host, trial)
