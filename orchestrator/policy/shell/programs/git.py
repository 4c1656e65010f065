"""git: its own options, and the subcommands that can change settings or hooks (G6)."""

from __future__ import annotations

import os

from orchestrator.policy.effects import EGRESS, EXECUTE, RAW_EVAL, lineage
from orchestrator.policy.shell import table, table_effects
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.output import printed_by
from orchestrator.policy.shell.programs import repository
from orchestrator.policy.shell.values import ANY, known

# Prefixes of the settings that name no program and no file to write.
_PLAIN_SETTINGS = tuple(
    """color. advice. user. author. committer. status. log.date log.decorate log.follow grep. blame.
    column. i18n. core.quotepath core.abbrev core.autocrlf core.eol core.filemode core.ignorecase
    core.whitespace core.safecrlf diff.renames diff.renamelimit diff.algorithm diff.context
    diff.noprefix diff.mnemonicprefix diff.colormoved format.pretty commit.gpgsign tag.gpgsign
    tag.sort branch.sort init.defaultbranch safe.directory merge.conflictstyle pull. rebase.auto
    gc.auto protocol.file.allow""".split()  # noqa: SIM905
)
_PROGRAM_SETTINGS = (
    "editor",
    "pager",
    "command",
    "cmd",
    "external",
    "textconv",
    "helper",
    "program",
    "fsmonitor",
    "askpass",
    "clean",
    "smudge",
    "process",
    "driver",
)
_OFF = ("", "cat", "false", "0", "no")
_SUMMARIES = frozenset(
    "-s --no-patch --stat --numstat --shortstat --summary --name-only --name-status --quiet".split()  # noqa: SIM905
)
_SELECTING = ("--", "-M", "--diff-filter", "--cached", "--staged", "--no-color", "--exit-code")
_ABOUT_REMOTES = (
    *("fetch", "pull", "ls-remote", "remote"),
    *("update-ref", "symbolic-ref", "replace", "fast-import"),
)
_MAY_DISCARD = (
    *("reset", "checkout", "switch", "restore", "rm", "clean", "stash"),
    *("read-tree", "checkout-index", "mv", "worktree", "submodule", "update-ref", "reflog"),
)


def git(call: Invocation) -> str:
    own = table.parse("@git", call.args)
    if own.unlisted:
        call.shell.evaluates_unknown(call.line)
    aliases = {}
    for role, value in own.values:
        key, _, setting = value.partition("=")
        if role == "chdir":
            call.enter(value)
        elif role == "code" and key.lower().startswith("alias."):
            aliases[key[6:].lower()] = setting
        elif role == "code":
            _setting(call, key.lower(), setting)
    if "--git-dir" in own.flags:
        folder = call.paths(own.flags["--git-dir"])[0]
        call.shell.state = call.shell.state.setting({"GIT_DIR": folder})
    if tree := own.flags.get("--work-tree"):
        call.enter(tree)
    call = call.with_args(own.operands)
    if not call.args:
        return ANY
    if (alias := aliases.get(call.args[0].lower())) is not None:
        call.does(RAW_EVAL)
        text = alias[1:] if alias.startswith("!") else f"git {alias}"
        call.shell.child_script(f'{text} "$@"', call.args[1:])
    with call.shell.log.collecting() as found:
        printed = _subcommand(call)
    changes = any("git.write" in lineage(effect.capability) for effect in found)
    if changes and _is_a_remote(call):
        call.does("git.push")
    return printed


def _is_a_remote(call: Invocation) -> bool:
    """Whether this is a bare repository that the project pushes to. Changing it is a push."""
    folders = {os.path.realpath(folder) for folder in repository.git_folders(call)}
    return not folders.isdisjoint(repository.project_remotes(call))


def _setting(call: Invocation, key: str, value: str) -> None:
    if key.startswith(_PLAIN_SETTINGS) and known(key):
        return
    call.shell.state = call.shell.state.setting({repository.RECONFIGURED: "yes"})
    if key == "core.hookspath" or key.startswith(("remote.", "url.")):
        repository.writes(call, "config")
    elif not known(key) or key.startswith(("include", "protocol.")):
        call.does(RAW_EVAL)
    elif not key.endswith(_PROGRAM_SETTINGS) and not key.startswith("pager."):
        call.does(EXECUTE)
    elif value not in _OFF or not key.startswith(("pager.", "core.pager", "core.fsmonitor")):
        call.does(EXECUTE)
        call.shell.child_script(value.removeprefix("!"), [])


def _subcommand(call: Invocation) -> str:
    subcommand = call.args[0]
    parsed = table.fit("git", call.args)
    if parsed is None:  # an alias, which may stand for a push
        call.shell.evaluates_unknown(call.line)
        return ANY
    if call.args[1:] in (["-h"], ["--help"]) and subcommand != "ls-remote":
        return ANY
    if _shows_only_names(call, parsed):
        printed = printed_by(call, parsed)
        parsed.operands = []
        table_effects.apply_parsed(call, parsed)
        return printed
    table_effects.apply_parsed(call, parsed)
    changes = "git.write" in parsed.row.capabilities
    if subcommand in _ABOUT_REMOTES:
        from orchestrator.policy.shell.programs import git_remotes

        git_remotes.judge(call, parsed)
    if subcommand in _MAY_DISCARD and changes:
        from orchestrator.policy.shell.programs import git_discards

        git_discards.judge(call, parsed)
    if subcommand == "push" and any(arg.startswith(("+", ":")) for arg in parsed.operands):
        call.does("git.force_push")
    elif subcommand in ("init", "clone") or call.args[:2] == ["worktree", "add"]:
        _note_new_repository(call, parsed)
    elif subcommand == "merge-tree" and len(parsed.operands) < 3:
        call.does("git.write")  # given two commits, it stores the merged tree
    elif subcommand == "mv" and changes:
        for source in parsed.operands[:-1]:
            call.reads(source)  # under its new name, a secret file could be read
    elif subcommand == "config" and changes:
        _write_config(call, parsed)
    elif subcommand == "apply" and changes and "--cached" not in parsed.flags:
        from orchestrator.policy.shell.programs.files import write_patched

        strip = "" if "--directory" in parsed.flags else parsed.flags.get("-p", "1")
        for source in parsed.operands or ["-"]:
            write_patched(call, call.content(source), strip)
    elif parsed.unknown and subcommand in ("subtree", "submodule", "bisect", "lfs", "svn"):
        call.does(RAW_EVAL)
    return printed_by(call, parsed) if parsed.fits and not parsed.unknown else ANY


def _shows_only_names(call: Invocation, parsed: table.Parsed) -> bool:
    """Whether a look at the history prints which files changed, and nothing that is in them."""
    subcommand, flags = call.args[0], parsed.flags.keys()
    if subcommand not in ("log", "rev-list", "diff", "show") or not parsed.fits or parsed.unknown:
        return False
    summary = subcommand in ("log", "rev-list") or bool(flags & _SUMMARIES)
    plain = flags <= {*table.rows("@commits")[0].flags, *_SUMMARIES, *_SELECTING}
    return summary and plain and not any(":" in operand for operand in parsed.operands)


def _note_new_repository(call: Invocation, parsed: table.Parsed) -> None:
    """Later commands in the new folder work on a repository that does not exist yet."""
    log, subcommand, operands = call.shell.log, call.args[0], parsed.operands
    if subcommand == "worktree":
        log.worktrees.update(os.path.normpath(p) for name in operands for p in call.paths(name))
        return
    if subcommand == "clone" and not (operands and call.is_folder(operands[0])):
        call.does(EGRESS)
    named = operands[:1] or ["."] if subcommand == "init" else operands[1:2]
    for path in (os.path.normpath(path) for name in named for path in call.paths(name)):
        entry = os.path.join(path, ".git")
        if not ({path} & log.worktrees or entry in log.written or os.path.lexists(entry)):
            log.made.update((path, entry))


def _write_config(call: Invocation, parsed: table.Parsed) -> None:
    flags = parsed.flags
    if "--global" in flags:
        call.writes(os.path.expanduser("~/.gitconfig"))
    elif "--system" in flags:
        call.writes("/etc/gitconfig")
    elif file := flags.get("-f") or flags.get("--file"):
        call.writes(file)
    else:
        repository.writes(call, "config")
