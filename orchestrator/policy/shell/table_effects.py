"""Gives a program the effects that its row in the table describes."""

from __future__ import annotations

import os

from orchestrator.policy.effects import EGRESS, EXECUTE, RAW_EVAL, READ, WRITE
from orchestrator.policy.shell import table, variables
from orchestrator.policy.shell.invocation import Invocation, worktree
from orchestrator.policy.shell.output import printed_by
from orchestrator.policy.shell.values import ANY, known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_SHOWS_ENVIRONMENT = frozenset({"env", "printenv", "set", "export", "-c", "-e", "--eval"})
_RECIPES = {
    **dict.fromkeys(("make", "gmake"), ("Makefile", "makefile", "GNUmakefile")),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
    "just": ("justfile",),
}
_SKIPPING_FLAGS = ("exclude", "ignore", "skip", "omit")


def apply(call: Invocation) -> str:
    """Records the program's effects, and returns what it prints."""
    if any("push" in (call.stored(name) or "") for name in _RECIPES.get(call.program, ())):
        call.does(RAW_EVAL)  # this same command wrote the recipes, and one of them may push
    parsed = table.fit(call.program, call.args)
    if parsed is None:
        unknown_program(call)
        return ANY
    printed = apply_parsed(call, parsed)
    if EXECUTE in parsed.row.capabilities and {"use", "sql"} & {*parsed.row.operands}:
        from orchestrator.policy.shell import text_scan

        text_scan.note_wrapped(call)
    return printed or (printed_by(call, parsed) if parsed.fits and not parsed.unknown else ANY)


def apply_parsed(call: Invocation, parsed: table.Parsed) -> str:
    """Records the effects. For a wrapper, returns what the wrapped command prints."""
    row = parsed.row
    for capability in row.capabilities:
        call.does(capability)
    _judge_the_unlisted(call, parsed)
    for role, value in sorted(parsed.values, key=lambda pair: pair[0] != "chdir"):
        ROLES[role](call, value)
    if "search" in row.operands and len(parsed.operands) < len(row.operands):
        if not call.shell.piped:
            call.reads(".")
    elif "sql" in row.operands or ("code" in row.operands and not parsed.operands):
        ROLES[row.operands[-1]](call, call.shell.stdin or "")
    for index, operand in enumerate(parsed.operands):
        role = row.role(index)
        if role in table.COMMAND_ROLES:
            return _run_rest(call, role, parsed.operands[index:])
        if role in ("revision", "pathspec") and index >= parsed.after_dashes:
            role = "read" if role == "revision" else "tracked"
        elif role == "program" and any(kind == "code" for kind, _ in parsed.values):
            role = "use"  # a flag gave the code, so this is its argument
        ROLES[role](call, operand)
    return ""


def _judge_the_unlisted(call: Invocation, parsed: table.Parsed) -> None:
    """Logs the cautious effects of flags, operands and exports that the row does not cover."""
    row = parsed.row
    roles = {*row.flags.values(), *row.operands}
    # An inert program has no flag or operand that writes or runs anything.
    inert = "*" in row.flags and roles.isdisjoint(("write", "store", "into", "execute", "script"))
    wraps = not roles.isdisjoint(("run", "launch"))
    if (wraps and (parsed.unlisted or parsed.unknown)) or (parsed.unknown and "script" in roles):
        call.shell.evaluates_unknown(call.line)
    elif not parsed.fits:
        unknown_program(call)
    elif parsed.unknown and not (inert and row.capabilities in ([], [READ], ["git.read"])):
        call.does(EXECUTE)
    elif variables.has_unlisted_exports(call.shell.state):
        ignores_them = wraps or (inert and call.name != "git")
        if not ignores_them and row.capabilities != ["shell.run_test"]:
            call.does(EXECUTE)


def unknown_program(call: Invocation, script: str | None = None) -> None:
    """`script` is the argument that the program runs, if it is an interpreter."""
    from orchestrator.policy.shell import text_scan

    call.does(EXECUTE)
    for before, argument in zip(["", *call.args], call.args, strict=False):
        flag = argument.partition("=")[0] if argument.startswith("-") else before
        if argument == script:
            call.executes(argument)
            script = None
        elif not (flag.startswith("-") and any(word in flag for word in _SKIPPING_FLAGS)):
            call.uses(argument)
    text_scan.note_arguments(call)


def _run_rest(call: Invocation, role: str, words: list[str]) -> str:
    if role == "run":
        return call.runs(words) or "\n"
    installed = f"node_modules/.bin/{words[0]}"
    if role == "launch" and call.name == "npx" and call.args == words and call.exists(installed):
        call.runs([installed, *words[1:]])  # npx downloads nothing that the project has
    elif role == "launch":
        # A package is named with its version, as in `ruff@0.6` or `@scope/tool@latest`.
        name = words[0].lstrip("@").partition("@")[0].partition("==")[0]
        name = os.path.basename(name) if words[0].startswith("@") else name
        call.launches([name, *words[1:]], exempt=("policy.read",))
    elif role == "shell":
        call.shell.child_script(" ".join(words), [])
    else:
        _scan_text(call, " ".join(words))
    return ANY


def _revision(call: Invocation, argument: str) -> None:
    """The argument is a commit, a path, or both as `REV:path`."""
    path = argument.rpartition(":")[2]
    if path != argument and not path.startswith("."):
        call.reads(os.path.join(worktree(call.shell.state.folder), path))
    elif path != argument or call.exists(path):
        call.reads(path)


def _tracked(call: Invocation, pathspec: str) -> None:
    """A path that git writes. Git expands wildcards itself, and they can cross folders."""
    if pathspec.startswith(":") or any(char in pathspec for char in "*?["):
        call.does(WRITE)
        for name in call.globbed(pathspec):
            call.uses(name)
    else:
        call.writes_into(pathspec)


def _pathspec(call: Invocation, argument: str) -> None:
    """The argument is a branch or a path. It counts as a path if it exists or is a pattern."""
    if known(argument) and (call.exists(argument) or argument[:1] == ":" or "*" in argument):
        _tracked(call, argument)


def _upload(call: Invocation, value: str) -> None:
    """curl's `@file`, `name=@file;type=...` and `name=<file`."""
    for mark in "@<":
        before, found, path = value.partition(mark)
        if found and "=" not in before.removesuffix("="):
            call.reads(path.partition(";")[0])


def _url(call: Invocation, url: str) -> None:
    if url.lower().startswith("file:"):
        call.reads("/" + url[5:].lstrip("/"))


def _output(call: Invocation, path: str) -> None:
    if path != "-":
        call.writes(path)


def _scan_text(call: Invocation, text: str) -> None:
    from orchestrator.policy.shell import text_scan

    text_scan.note_commands(call.shell.log, text)
    text_scan.note_statements(call, text)


def _code(call: Invocation, text: str) -> None:
    from orchestrator.policy.shell import text_scan

    text_scan.inline_code(call, text)


def _sql(call: Invocation, text: str) -> None:
    call.uses(text)
    _scan_text(call, text)


def _sql_file(call: Invocation, path: str) -> None:
    call.reads(path)
    _scan_text(call, call.content(path))


def _script(call: Invocation, text: str) -> None:
    call.does(EXECUTE)
    call.shell.child_script(text, [ANY])


def _jq_filter(call: Invocation, text: str) -> None:
    if "load" in text:  # yq can open further files by name
        _code(call, text)


def _store(call: Invocation, path: str) -> None:
    call.writes(path)
    for absolute in call.paths(path):
        call.shell.log.store(absolute, call.shell.stdin or ANY)


def _makefile(call: Invocation, path: str) -> None:
    text = call.shell.stdin if path in ("-", "/dev/stdin") else call.stored(path)
    if text and not known(text):
        call.does(RAW_EVAL)
    _scan_text(call, text or "")


def _date_format(call: Invocation, operand: str) -> None:
    if not operand.startswith("+"):  # anything else sets the clock
        call.does(EXECUTE)


def _setting(call: Invocation, operand: str) -> None:
    if "=" in operand or not known(operand):
        call.does(EXECUTE)


def _module(call: Invocation, operand: str) -> None:
    """A Go package, which is downloaded unless it is a folder of the project."""
    if not operand.startswith("."):
        call.does(EGRESS)


def _environment_file(call: Invocation, path: str) -> None:
    """Loading settings into a program shows them to nobody, unless the program prints them."""
    given = call.args
    after = next((i for i, arg in enumerate(given) if arg.endswith(path)), 0)
    if _SHOWS_ENVIRONMENT & {os.path.basename(arg) for arg in given[after:]}:
        call.reads(path)


def _volume(call: Invocation, mount: str) -> None:
    call.uses(mount.partition(":")[0])


def _nothing(call: Invocation, argument: str) -> None:
    pass


ROLES: dict[str, Callable[[Invocation, str], None]] = {
    "text": _nothing,
    "none": _nothing,
    "read": Invocation.reads,
    "search": Invocation.reads,
    "match": Invocation.matches,
    "write": _output,
    "store": _store,
    "makefile": _makefile,
    "tree": Invocation.writes_tree,
    "into": Invocation.writes_into,
    "edit": Invocation.edits,
    "folder": Invocation.makes_folder,
    "use": Invocation.uses,
    "program": Invocation.executes,
    "envfile": _environment_file,
    "chdir": Invocation.enter,
    "package": Invocation.installs,
    "revision": _revision,
    "pathspec": _pathspec,
    "tracked": _tracked,
    "upload": _upload,
    "url": _url,
    "code": _code,
    "filter": _jq_filter,
    "format": _date_format,
    "module": _module,
    "repository": _nothing,
    "setting": _setting,
    "volume": _volume,
    "sql": _sql,
    "sqlfile": _sql_file,
    "script": _script,
    "execute": lambda call, _: call.does(EXECUTE),
    "eval": lambda call, _: call.does(RAW_EVAL),
}
