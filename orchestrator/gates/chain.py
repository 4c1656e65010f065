"""A command as a chain: parts that each run only if those before them have passed.

An old failure in one part would hide the later ones, so gates then run those on their own (G10).
"""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from orchestrator.gates.detect.layout import Layout, joined, relative, table, upward
from orchestrator.gates.detect.python_tasks import make_targets, named_tasks
from orchestrator.gates.detect.scripts import Scripts, commands
from orchestrator.gates.protocol import Context
from orchestrator.gates.reports.produce import ReportOptions

OptionsT = TypeVar("OptionsT", bound=ReportOptions)
NOT_STARTED = (126, 127)  # the shell's exit codes for a program that it cannot run

_PART = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|(?!&&).)+""", re.DOTALL)
_CALL = re.compile(r"(?<![\w.-])(npm|pnpm|yarn|bun|run-s|npm-run-all2?|make|MAKE|pdm|poe)\)? (.*)")
_ELSEWHERE = re.compile(r"\s(-[CFrw]|--(prefix|filter|recursive|workspaces?|dir|cwd))\b")
_TAKE_SEVERAL = ("run-s", "npm-run-all", "npm-run-all2", "make", "MAKE")
_NO_CHECK = re.compile(
    r"[(-]?(echo|cd|cp|mv|rm|mkdir|touch|sed|true|exit)\b"
    r"|.*\bcoverage (combine|xml|html|json|lcov)\b"
)
# What a part gets from its shell, its make or the parts before it, it would lack on its own.
_TIED = re.compile(r"^[(\s]*(cd|export|source|\.|set|if|for)\s|[$;|\n]|^\(|^\w+=\S*$")


def chain(context: Context, options: ReportOptions) -> list[str]:
    """The parts, with each script or task of the gate's folder in the place of its call."""
    layout, folder = Layout(context.root), joined(options.cwd, "")
    settings = table(layout.data(folder, "pyproject.toml"), "tool")
    package = Scripts(table(layout.data(folder, "package.json"), "scripts"))
    tasks = {  # their lines are a chain too
        "make": make_targets(layout, folder),
        "pdm": named_tasks(table(settings, "pdm", "scripts"), "pdm"),
        "poe": named_tasks(table(settings, "poe", "tasks"), "poe"),
    }
    seen: set[tuple[str, str]] = set()

    def called(part: str) -> Iterator[str]:
        if not (call := _CALL.search(part)) or _ELSEWHERE.search(part):
            return
        runner = call[1].lower() if call[1].lower() in tasks else "package"
        texts = tasks.get(runner, package).texts
        names = [word for word in call[2].split() if word in texts]
        for name in names if call[1] in _TAKE_SEVERAL else names[:1]:
            for each in (f"pre{name}", f"pre_{name}", name, f"post{name}", f"post_{name}"):
                if each in texts and (runner, each) not in seen:
                    seen.add((runner, each))
                    yield from texts[each].splitlines() if runner in tasks else [texts[each]]

    def parts(text: str) -> Iterator[str]:
        is_here = True
        for part in filter(None, (found.strip("& \t\n") for found in _PART.findall(text))):
            is_here = is_here and not part.startswith("cd ")
            inner = list(called(part)) if is_here else []
            yield from (each for script in inner for each in parts(script)) if inner else [part]

    # A target's text begins with a call of what it needs, even if that is nothing.
    return [part for part in parts(options.run or "") if part != "make"]


def checks(parts: Sequence[str]) -> list[str]:
    """Those of the parts that could find a fault."""
    return [part for part in parts if not all(map(_NO_CHECK.match, commands(part)))]


def can_be_split(parts: Sequence[str]) -> bool:
    return not any(map(_TIED.search, parts))


def alone(options: OptionsT, part: str) -> OptionsT:
    """The options that run one part, with the project's own programs on its PATH."""
    folder = joined(options.cwd, "")
    homes = (relative(home, folder) for home in upward(folder))
    path = "".join(f"$PWD/{home}/node_modules/.bin:$PWD/{home}/.venv/bin:" for home in homes)
    return options.model_copy(update={"run": f'PATH="{path}$PATH"; {part}', "reuse": False})
