"""A Python project's named commands: PDM's scripts, Poe's tasks and a Makefile's targets."""

import re
from collections.abc import Iterator
from typing import Any

from orchestrator.gates.detect.layout import Layout, table, texts
from orchestrator.gates.detect.python_tools import Tools
from orchestrator.gates.detect.scripts import Scripts, calls

_RULE = re.compile(r"^([\w./-]+) *:(?!:?=)(.*)((?:\n+\t.*)*)", re.M)
# A target that does this sets the project up, and is more than a check.
_SETS_UP = "install|sync|docker|tox|nox"


def task_runners(tools: Tools) -> Iterator[tuple[str, Scripts]]:
    """The words that run one of the project's named commands, and those commands."""
    settings = table(tools.pyproject, "tool")
    if tools.manager == "pdm":
        yield "pdm run", named_tasks(table(settings, "pdm", "scripts"), "pdm")
    if (tasks := table(settings, "poe", "tasks")) and tools.has("poethepoet"):
        yield tools.program("poe", "poethepoet"), named_tasks(tasks, "poe")
    every = make_targets(tools.layout, tools.folder)
    plain = {n: text for n, text in every.texts.items() if not calls(every.whole(n), _SETS_UP)}
    yield tools.activated("make", "pytest"), Scripts(plain)


def make_targets(layout: Layout, folder: str) -> Scripts:
    makefile = layout.text(folder, "Makefile").replace("\\\n", " ")
    rules = _RULE.findall(makefile.replace("\t@", "\t"))
    return Scripts({name: f"make {first}{recipe}" for name, first, recipe in rules})


def named_tasks(tasks: dict[str, Any], runner: str) -> Scripts:
    def text(task: Any) -> str:
        if isinstance(task, list):  # each item is another task's name, or a command
            return "\n".join(f"{runner} {text(item)}" for item in task)
        if isinstance(task, dict):
            parts = (task.get(key) for key in ("deps", "shell", "composite", "sequence"))
            command = " ".join(texts(task.get("cmd"))) or task.get("cmd")
            called = [task["ref"]] if "ref" in task else None
            return "\n".join(map(text, filter(None, (*parts, called, command))))
        return str(task)

    return Scripts({name: text(task) for name, task in tasks.items()})
