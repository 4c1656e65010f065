"""Sessions on the real amplifier-core kernel, which loads our module by its entry point.

The kernel ships no agent loop and no tools. Those here follow its contract for an orchestrator,
and ignore a hook's rewrite as its reference loops do.
"""

import asyncio
import subprocess
import uuid
from pathlib import Path

from amplifier_core import AmplifierSession, ToolResult
from amplifier_core.loader import ModuleLoader
from amplifier_core.testing import MockContextManager

from tests.support.hosts.script import Heard

PLAN = {
    "session": {"orchestrator": "loop-scripted", "context": "context-scripted"},
    "providers": [{"module": "provider-scripted"}],
    "tools": [{"module": "tool-scripted"}],
    "hooks": [{"module": "hooks-modegate"}],
}


class Tool:
    description = "A tool"

    def __init__(self, name, run):
        self.name, self._run = name, run

    async def execute(self, input):
        return ToolResult(output=await self._run(**input))


class Person:
    """The approval and display systems."""

    def __init__(self, *answers):
        self.answers, self.asked, self.shown = list(answers), [], []

    async def request_approval(self, prompt, options, timeout, default):
        self.asked.append(prompt)
        return self.answers.pop(0)

    def show_message(self, message, level, source="hook"):
        self.shown.append(message)


class Loop:
    """Plays a script from `tests.support.hosts.script` in place of a model."""

    script = None

    async def execute(self, prompt, context, providers, tools, hooks, coordinator):
        submitted = await hooks.emit("prompt:submit", {"prompt": prompt})
        if submitted.action == "deny":
            return submitted.reason
        steps = self.script(await self._request(hooks, [], submitted.context_injection))
        heard = None
        while step := _advance(steps, heard):
            group, actions = uuid.uuid4().hex, step if isinstance(step, list) else [step]
            calls = (self._call(coordinator, tools, group, *_spelled(a)) for a in actions)
            heard = await self._request(hooks, await asyncio.gather(*calls))
        await hooks.emit("orchestrator:complete", {"status": "success"})
        return "done"

    async def _request(self, hooks, results, news=""):
        injected = (await hooks.emit("provider:request", {})).context_injection
        return Heard(injected or "", news or "", results)

    async def _call(self, coordinator, tools, group, name, arguments):
        call = {"tool_name": name, "tool_input": arguments, "tool_call_id": uuid.uuid4().hex}
        before = await coordinator.hooks.emit("tool:pre", {**call, "parallel_group_id": group})
        before = await coordinator.process_hook_result(before, "tool:pre", name)
        if before.action == "deny":
            return f"Denied by hook: {before.reason}"
        result = await tools[name].execute(arguments)
        await coordinator.hooks.emit("tool:post", call)
        return result.get_serialized_output()


def _advance(steps, heard):
    try:
        return steps.send(heard)
    except StopIteration:
        return None


def _spelled(action):
    names = {"write": "write_file", "shell": "bash"}
    if action.kind == "native":
        return action.arguments["name"], action.arguments["arguments"]
    return names.get(action.kind, action.kind), action.arguments


class _Loader(ModuleLoader):
    def __init__(self, stand_ins):
        super().__init__()
        self._stand_ins = stand_ins

    async def load(self, module_id, *arguments, **keywords):
        return self._stand_ins.get(module_id) or await super().load(
            module_id, *arguments, **keywords
        )


class Amplifier:
    """One session. `subagents` maps an agent's name to the script that it plays."""

    def __init__(self, folder, person=None, subagents=None, **ids):
        self.folder, self.subagents, self._loop = folder, subagents or {}, Loop()
        mounts = {
            "loop-scripted": lambda c: c.mount("orchestrator", self._loop),
            "context-scripted": lambda c: c.mount("context", MockContextManager()),
            "provider-scripted": lambda c: c.mount("providers", object(), name="scripted"),
            "tool-scripted": self._mount_tools,
        }
        self.session = AmplifierSession(PLAN, approval_system=person, display_system=person, **ids)
        self.session.coordinator.loader = _Loader(mounts)
        self.session.coordinator.register_capability("session.working_dir", str(folder))
        self.state = self.session.coordinator.session_state

    def play(self, script, prompt="Work"):
        """One turn. Returns "done", or why the prompt was refused."""
        return asyncio.run(self._play(script, prompt))

    async def _play(self, script, prompt):
        if not self.session.initialized:
            await self.session.initialize()
        self._loop.script = script
        return await self.session.execute(prompt)

    async def _mount_tools(self, coordinator):
        tools = {"write_file": self._write, "bash": self._bash, "delegate": self._delegate}
        for name, run in tools.items():
            await coordinator.mount("tools", Tool(name, run), name=name)

    async def _write(self, path, text):
        return Path(self.folder, path).write_text(text)

    async def _bash(self, command):
        done = subprocess.run(command, shell=True, cwd=self.folder, capture_output=True, text=True)
        return done.stdout + done.stderr

    async def _delegate(self, agent, instruction="Work"):
        ids = {"session_id": f"{uuid.uuid4().hex}_{agent}", "parent_id": self.session.session_id}
        child = Amplifier(self.folder, subagents=self.subagents, **ids)
        return await child._play(self.subagents[agent], instruction)
