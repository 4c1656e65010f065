"""git: its own options, and the subcommands that can change settings or hooks (G6)."""

from __future__ import annotations

import os

from orchestrator.policy.effects import EXECUTE, RAW_EVAL, WRITE, lineage
from orchestrator.policy.shell import table, table_effects
from orchestrator.policy.shell.invocation import Invocation, worktree
from orchestrator.policy.shell.output import printed_by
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
    repository = own.flags.get("--git-dir") or call.shell.state.facts.get("GIT_DIR") or "."
    if changes and _is_a_remote(call, repository):
        call.does("git.push")
    return printed


def _is_a_remote(call: Invocation, repository: str) -> bool:
    """Whether this is a bare repository that the project pushes to. Changing it is a push."""
    folders = {os.path.realpath(path) for path in call.paths(repository) if known(path)}
    if not any(os.path.isfile(os.path.join(folder, "HEAD")) for folder in folders):
        return False
    top = worktree(call.shell.started_in)
    addresses = _addresses(call.content(os.path.join(top, ".git", "config")))
    paths = (os.path.join(top, address.removeprefix("file://")) for address in addresses)
    return any(os.path.realpath(path) in folders for path in paths if "\0" not in path)


def _addresses(config: str) -> list[str]:
    settings = (line.partition("=") for line in config.splitlines())
    return [value.strip() for key, _, value in settings if key.strip() == "url"]


def _setting(call: Invocation, key: str, value: str) -> None:
    if key.startswith(_PLAIN_SETTINGS) and known(key):
        return
    if key == "core.hookspath":
        call.writes(_config_file(call))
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
    table_effects.apply_parsed(call, parsed)
    changes = "git.write" in parsed.row.capabilities
    if subcommand == "push" and any(arg.startswith(("+", ":")) for arg in parsed.operands):
        call.does("git.force_push")
    elif subcommand == "ls-remote" or ("show" in call.args[1:3] and subcommand == "remote"):
        remotes = (
            parsed.operands[:1] or ["origin"] if subcommand == "ls-remote" else parsed.operands
        )
        if "-n" not in parsed.flags and not all(_is_folder(call, name) for name in remotes):
            call.does("network.egress")
    elif subcommand == "merge-tree" and len(parsed.operands) < 3:
        call.does("git.write")  # given two commits, it stores the merged tree
    elif subcommand == "config" and changes:
        _write_config(call, parsed)
    elif subcommand == "apply" and changes and "--cached" not in parsed.flags:
        from orchestrator.policy.shell.programs.files import write_patched

        strip = "" if "--directory" in parsed.flags else parsed.flags.get("-p", "1")
        for source in parsed.operands or ["-"]:
            write_patched(call, call.content(source), strip)
    elif subcommand in ("clean", "stash") and changes:
        _remove_untracked(call, parsed)
    elif parsed.unknown and subcommand in ("subtree", "submodule", "bisect", "lfs", "svn"):
        call.does(RAW_EVAL)
    return printed_by(call, parsed) if parsed.fits and not parsed.unknown else ANY


def _config_file(call: Invocation) -> str:
    return os.path.join(worktree(call.shell.state.folder), ".git", "config")


def _is_folder(call: Invocation, remote: str) -> bool:
    """Whether asking this remote needs no network, because its address is a path."""
    section = call.content(_config_file(call)).partition(f'[remote "{remote}"]')[2]
    addresses = _addresses(section.partition("[")[0])
    return all(address.startswith(("/", ".")) for address in addresses or [remote])


def _write_config(call: Invocation, parsed: table.Parsed) -> None:
    flags = parsed.flags
    if "--global" in flags:
        call.writes(os.path.expanduser("~/.gitconfig"))
    elif "--system" in flags:
        call.writes("/etc/gitconfig")
    else:
        call.writes(flags.get("-f") or flags.get("--file") or _config_file(call))


def _remove_untracked(call: Invocation, parsed: table.Parsed) -> None:
    """Hook settings and rules are often untracked or ignored, so these commands can remove them."""
    flags, cleans = parsed.flags.keys(), call.args[0] == "clean"
    ignored_too = flags & ({"-x", "-X"} if cleans else {"-a", "--all"})
    if not (cleans or ignored_too or flags & {"-u", "--include-untracked"}):
        return
    folder = call.shell.state.folder if cleans else worktree(call.shell.state.folder)
    pathspecs = parsed.operands if cleans or "--" in flags else []
    # A listing made now says nothing about what earlier commands will have changed by then.
    reliable = not call.shell.log.written and known(folder + "".join(pathspecs))
    exclusions = [] if ignored_too else ["--exclude-standard"]
    listed = _untracked(folder, [*exclusions, "--", *pathspecs]) if reliable else None
    if listed is None or "-e" in flags or "--exclude" in flags:
        for path in pathspecs or [folder]:
            call.writes_tree(path)
    for name in listed or ():
        call.writes_tree(os.path.join(folder, name))
    if parsed.unknown:
        call.does(WRITE)


def _untracked(folder: str, arguments: list[str]) -> list[str] | None:
    import subprocess

    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--others", "--directory"]
    try:
        done = subprocess.run(
            [*command, *arguments], cwd=folder, capture_output=True, timeout=5, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return [os.fsdecode(name) for name in done.stdout.split(b"\0") if name]
