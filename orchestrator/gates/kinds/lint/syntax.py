"""Checks that Python and JavaScript files compile, without running them."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

from orchestrator.gates.commands.python import interpreter, own_interpreter
from orchestrator.gates.protocol import CannotCheck, Context
from orchestrator.gates.reports.finding import Finding
from orchestrator.gates.reports.produce import ReportOptions

_COMPILE = """
import json, sys
problems = {}
for path in sys.argv[1:]:
    try:
        compile(open(path, "rb").read(), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        problems[path] = [getattr(error, "lineno", None), getattr(error, "msg", str(error))]
print(json.dumps(problems))
"""
_NEEDS_A_BUILD = re.compile(rb"</|/>|@flow|^\s*@\w", re.M)  # JSX, Flow and decorators


def syntax_errors(context: Context, paths: Sequence[str], options: ReportOptions) -> list[Finding]:
    """The files that do not compile, apart from those that did not before the run either."""
    errors = list(_errors(context, context.root, paths, options))
    with TemporaryDirectory(prefix="modegate-") as name:
        earlier = []
        for error in errors:
            if content := _before_the_run(context, error.path):
                Path(name, error.path).parent.mkdir(parents=True, exist_ok=True)
                Path(name, error.path).write_bytes(content)
                earlier.append(error.path)
        old = {(e.path, e.message) for e in _errors(context, Path(name), earlier, options)}
    return [error for error in errors if (error.path, error.message) not in old]


def _before_the_run(context: Context, path: str) -> bytes | None:
    """A file's old content. One that only moved had the content that it has now."""
    worktree = context.worktree
    if content := worktree.read(context.base_tree, path):
        return content
    changes = worktree.changes(context.base_tree, context.tree)
    undone = worktree.changes(context.tree, context.base_tree)
    moved = any(not changes[old] and undone[old] == changes[path] for old in changes)
    return worktree.read(context.tree, path) if moved else None


def _errors(
    context: Context, folder: Path, paths: Sequence[str], options: ReportOptions
) -> Iterator[Finding]:
    def run(command: str, **values: str | Sequence[str]) -> tuple[int, str]:
        done = context.runner.run(
            command, timeout=options.timeout, placeholders=values, writable=outside
        )
        return done.exit_code, done.output

    outside = [] if folder == context.root else [folder]
    if modules := {str(folder / path): path for path in paths if path.endswith(".py")}:
        # The project's Python may know newer syntax than the one that runs Modegate.
        own = own_interpreter(context.root / options.cwd)
        python = f"{options.cwd}/{own}" if own else interpreter(context.root) or sys.executable
        command = "{python} -ISW ignore -c {script} {files}"
        code, output = run(command, python=python, script=_COMPILE, files=list(modules))
        if code:
            raise CannotCheck(f"{python} could not compile the changed files: {output[-300:]}")
        for name, (line, message) in json.loads(output).items():
            yield Finding(modules[name], line, message, "SyntaxError:")

    for path in paths if which("node") else ():
        plain = path.endswith((".js", ".mjs", ".cjs"))
        if plain and not _NEEDS_A_BUILD.search((folder / path).read_bytes()):
            code, output = run("node --check {file}", file=str(folder / path))
            if code and (found := re.search(r":(\d+)\n[\s\S]*?^SyntaxError: (.*)", output, re.M)):
                yield Finding(path, int(found[1]), found[2], "SyntaxError:")
