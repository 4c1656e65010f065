"""Finds what is known about a program: from the config, a builtin, a handler or the table."""

from __future__ import annotations

import os
import sys

from orchestrator.policy.effects import CONTROL, EXECUTE, RAW_EVAL, READ, WRITE, Effect
from orchestrator.policy.shell import about_itself, builtin, table, table_effects
from orchestrator.policy.shell.invocation import Invocation, holds_rules
from orchestrator.policy.shell.syntax import check_depth
from orchestrator.policy.shell.values import ANY, known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from orchestrator.policy.shell.interface import Shell

_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin", "/sbin", "/usr/sbin", "/opt/homebrew/bin")
_PROJECT_TOOLS = ("venv/bin", "node_modules/.bin")
SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "rbash")
# Homebrew installs these GNU programs with a `g` in front.
_GNU = frozenset(
    """awk base64 basename cat chmod cp cut date dd diff dirname du env find grep egrep head install
    ln ls mkdir mktemp mv nl nproc patch readlink realpath rm sed seq sha256sum shuf sort stat tac
    tail tar tee timeout touch tr truncate uniq wc xargs""".split()  # noqa: SIM905
)
_WATCHED = ("git", "modegate", "ssh-keygen")  # under any name
# Each is `module.function` under programs/, imported when a command needs it.
_HANDLERS = {
    **dict.fromkeys(SHELLS, "shells.shell"),
    **dict.fromkeys(("source", "."), "shells.source"),
    **dict.fromkeys(("awk", "mawk", "nawk"), "awk.awk"),
    "sed": "sed.sed",
    **dict.fromkeys(("cp", "mv", "ln", "install", "rsync"), "files.transfer"),
    **dict.fromkeys(("tar", "bsdtar"), "files.tar"),
    **dict.fromkeys(("patch", "apply_patch", "applypatch"), "files.patch"),
    **dict.fromkeys(("python", "pypy", "py"), "python.python"),
    **dict.fromkeys(("env", "sudo", "doas"), "shells.with_environment"),
    "xargs": "shells.xargs",
    "dd": "files.dd",
    "mktemp": "files.mktemp",
    "find": "find.find",
    "git": "git.git",
    **dict.fromkeys(("gh", "glab"), "forges.forge"),
    **dict.fromkeys(("curl", "wget"), "requests.request"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "packages.package_manager"),
    "modegate": "control.modegate",
    "ssh-keygen": "control.ssh_keygen",
}


def run(shell: Shell, words: list[str]) -> str:
    """Records the effects of a simple command, and returns what it prints."""
    check_depth(shell.depth)
    shell.depth += 1
    try:
        return _run_taught(shell, words) if shell.taught else _run(shell, words)
    finally:
        shell.depth -= 1


def _run(shell: Shell, words: list[str]) -> str:
    folder, name = os.path.split(words[0])
    if not known(name) or name.startswith("@"):
        shell.evaluates_unknown(" ".join(words))
        return ANY
    call = Invocation(shell, name, words[1:])
    if shell.zsh and not folder:
        from orchestrator.policy.shell import zsh

        zsh.judge_builtin(call)
    if not folder and name in builtin.HANDLERS:
        return builtin.HANDLERS[name](call)
    if folder and folder not in _SYSTEM_FOLDERS and folder != os.path.dirname(sys.executable):
        _run_local(Invocation(shell, words[0], words[1:]), folder, name)
        return ANY
    before = shell.state
    printed = _run_program(call)
    if name not in ("source", "."):
        shell.state = before
    return printed


def is_known(program: str) -> bool:
    return program in _HANDLERS or bool(table.rows(program))


def _under_its_usual_name(call: Invocation) -> Invocation:
    name, lower = call.name, call.name.lower()
    if name != lower and not is_known(name) and is_known(call.program.lower()):
        call.does(EXECUTE)  # it is that program only on a disk that ignores case
        name = lower
    if name[:1] == "g" and name[1:] in _GNU:
        name = name[1:]
    if name.startswith("git-") and not is_known(name) and table.fit("git", [name[4:]]):
        return Invocation(call.shell, "git", [name[4:], *call.args])
    return call if name == call.name else Invocation(call.shell, name, call.args)


def _run_program(call: Invocation) -> str:
    call = _under_its_usual_name(call)
    handler = _HANDLERS.get(call.program)
    if call.name in ("echo", "printf", "test", "["):
        return builtin.HANDLERS[call.name](call)
    if about_itself.is_asked(call) and is_known(call.program):
        return ANY
    if handler is None:
        return table_effects.apply(call)
    module, function = handler.split(".")
    programs = __import__(f"{__package__}.programs.{module}", fromlist=[function])
    printed: str | None = getattr(programs, function)(call)
    return ANY if printed is None else printed


def _run_local(call: Invocation, folder: str, name: str) -> None:
    """Logs a program that is given by path.

    It could be any program, so it is `shell.execute`. It also gets the effects of the program that
    its name suggests.
    """
    from orchestrator.policy.shell import text_scan
    from orchestrator.policy.shell.programs import shells

    if folder.endswith(_PROJECT_TOOLS):
        tool = Invocation(call.shell, name, call.args)
        as_installed = is_known(tool.program) and not call.shell.log.written
        if as_installed and about_itself.lists_packages(tool):
            call.runs([name, *call.args])
        elif not (as_installed and about_itself.is_asked(tool)):
            call.launches([name, *call.args], exempt=("policy.read",))
        return
    call.does(EXECUTE)
    if shells.script_file(call, call.name, call.args):
        return
    log = call.shell.log
    if log.written.intersection(map(os.path.normpath, call.paths(call.name))):
        # This command has just copied or linked the program, perhaps from one of these.
        for original in _WATCHED:
            text_scan.note_commands(log, " ".join([original, *call.args]))
    linked_to = (
        os.path.basename(os.path.realpath(call.paths(call.name)[0]))
        if known(folder + call.shell.state.folder)
        else ""
    )
    name = linked_to if linked_to in _WATCHED else name
    plain = Invocation(call.shell, name, call.args)
    with log.collecting() as found:
        plain.runs([name, *call.args])
        # Already logged above, with the program's path.
        found.pop(Effect(EXECUTE, plain.line), None)


def _run_taught(shell: Shell, words: list[str]) -> str:
    call = Invocation(shell, words[0], words[1:])
    capabilities = _taught(call)
    if capabilities is None:
        return _run(shell, words)
    only_reads = all(name in (READ, "policy.read", "git.read") for name in capabilities)
    with shell.log.collecting() as found:
        _run(shell, words)
        for effect in [effect for effect in found if not _survives_config(effect, only_reads)]:
            del found[effect]
    for capability in capabilities:
        call.does(capability)
    return ANY


def _survives_config(effect: Effect, only_reads: bool) -> bool:
    """Whether an effect still counts when the config's `commands` describes the program.

    The config cannot exempt a program from the rules on secrets, protected paths and Modegate's own
    commands.
    """
    if effect.capability == WRITE:
        return bool(effect.target) and not only_reads and holds_rules(effect.target or "")
    return effect.capability == CONTROL or (effect.capability == READ and bool(effect.target))


def _taught(call: Invocation) -> Sequence[str] | None:
    """The capabilities of the longest entry in `commands` that the command starts with.

    If an entry's words come later, as in `make -j4 deploy`, its capabilities are logged as extra
    effects and replace nothing. If an unknown first argument could supply those words, the command
    is `shell.raw_eval`.
    """
    folder, name = os.path.split(call.name)
    spellings = {_spelling(call.name), name if folder in _SYSTEM_FOLDERS else ""}
    best: tuple[int, Sequence[str]] | None = None
    partial = []
    for entry, capabilities in call.shell.taught.items():
        program, *rest = entry.split() or [ANY]
        remaining = iter(call.args)
        if _spelling(program) in spellings and call.args[: len(rest)] == rest:
            if best is None or len(rest) > best[0]:
                best = len(rest), capabilities
        elif name.lower() == os.path.basename(program).lower():
            if all(word in remaining for word in rest):
                partial.append((rest, capabilities))
            elif ANY in call.args[:1]:
                call.does(RAW_EVAL)
    for rest, capabilities in partial:
        if best is None or not set(rest) <= set(call.args[: best[0]]):
            for capability in capabilities:
                call.does(capability)
    return best[1] if best else None


def _spelling(program: str) -> str:
    """`./bin/x` and `bin/x` are one program, but `./x` is not the `x` on PATH."""
    return os.path.join(".", os.path.normpath(program)) if "/" in program else program
