"""A command as a chain: the parts that each run only if those before them have passed."""

import re
from collections.abc import Iterator

from orchestrator.gates.detect.layout import Layout, table
from orchestrator.gates.detect.python_tasks import make_targets, named_tasks
from orchestrator.gates.detect.scripts import Scripts

_PART = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|(?!&&).)+""", re.DOTALL)
_CALL = re.compile(r"(?<![\w.-])(npm|pnpm|yarn|bun|run-s|npm-run-all2?|make|MAKE|pdm|poe)\)? (.*)")
_ELSEWHERE = re.compile(r"\s(-[CFrw]|--(prefix|filter|recursive|workspaces?|dir|cwd))\b")
_TAKE_SEVERAL = ("run-s", "npm-run-all", "npm-run-all2", "make", "MAKE")


def chain(layout: Layout, folder: str, command: str) -> list[str]:
    """Each script or task of `folder` that the command calls stands in the place of its call."""
    settings = table(layout.data(folder, "pyproject.toml"), "tool")
    package = Scripts(table(layout.data(folder, "package.json"), "scripts"))
    lines = {  # a task's lines are a chain too
        "make": make_targets(layout, folder),
        "pdm": named_tasks(table(settings, "pdm", "scripts"), "pdm"),
        "poe": named_tasks(table(settings, "poe", "tasks"), "poe"),
    }
    seen: set[tuple[str, str]] = set()

    def called(part: str) -> Iterator[str]:
        if not (call := _CALL.search(part)) or _ELSEWHERE.search(part):
            return
        runner = call[1].lower() if call[1].lower() in lines else "package"
        texts = lines.get(runner, package).texts
        names = [word for word in call[2].split() if word in texts]
        for name in names if call[1] in _TAKE_SEVERAL else names[:1]:
            for each in (f"pre{name}", f"pre_{name}", name, f"post{name}", f"post_{name}"):
                if each in texts and (runner, each) not in seen:
                    seen.add((runner, each))
                    yield from texts[each].splitlines() if runner in lines else [texts[each]]

    def parts(text: str) -> Iterator[str]:
        is_here = True
        for part in filter(None, (found.strip("& \t\n") for found in _PART.findall(text))):
            is_here = is_here and not part.startswith("cd ")
            inner = list(called(part)) if is_here else []
            yield from (each for script in inner for each in parts(script)) if inner else [part]

    return list(parts(command))
