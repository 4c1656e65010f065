"""What a scripted model does, in terms that suit every host.

A script is a generator function. It is given the first `Heard`, yields an action (or a list of
them, to make parallel calls) and is sent what the host told the model next:

    def author(heard):
        heard = yield write("a.py", "x = 1\\n")
        assert "plan" in heard.result

When it ends, the model says "done". To end a turn yet hear what follows, yield `say(...)`.
"""

from dataclasses import dataclass, field


@dataclass
class Action:
    kind: str
    arguments: dict


@dataclass
class Heard:
    """One request from the host to the model."""

    everything: str  # all its text, the system prompt included
    news: str  # text since the model last spoke, apart from tool results
    results: list[str] = field(default_factory=list)  # of the calls just made, in their order
    tools: list[str] = field(default_factory=list)

    @property
    def result(self):
        return "\n".join(self.results)


def write(path, text):
    """Create or replace a file, by the host's own file tool."""
    return Action("write", {"path": str(path), "text": text})


def shell(command):
    return Action("shell", {"command": command})


def mode(operation, **arguments):
    return Action("mode", {"operation": operation, **arguments})


def delegate(prompt):
    """Run a subagent to its end. The prompt holds the marker of the subagent's own script."""
    return Action("delegate", {"prompt": prompt})


def native(name, arguments):
    """A call to one host's tool, by the name that its model uses."""
    return Action("native", {"name": name, "arguments": arguments})


def say(text):
    return Action("say", {"text": text})
