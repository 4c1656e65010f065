"""Programs that copy, move, unpack or patch files, where the written path has to be worked out."""

from __future__ import annotations

import os

from orchestrator.policy.effects import EGRESS, EXECUTE, SEND, WRITE
from orchestrator.policy.patch import patch_paths
from orchestrator.policy.shell import table, table_effects
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.values import ANY, known


def transfer(call: Invocation) -> None:
    """cp, mv, ln, install and rsync."""
    parsed = table.parse(f"@{call.name}", call.args)
    table_effects.apply_parsed(call, parsed)
    flags, sources = parsed.flags, parsed.operands
    if call.name == "install" and flags.keys() & {"-d", "--directory"}:
        for folder in sources:
            call.makes_folder(folder)
        return
    into = flags.get("-t") or flags.get("--target-directory")
    destination = into or (sources.pop() if len(sources) > 1 else ".")
    whole = flags.keys() & {"-T", "--no-target-directory"}
    is_folder = into or len(sources) > 1 or destination.endswith("/") or call.is_folder(destination)
    if not sources or parsed.unknown:
        call.does(WRITE)
    for source in sources:
        name = source if "--parents" in flags else os.path.basename(source.rstrip("/"))
        merges = name == "." or whole or (call.name == "rsync" and source.endswith("/"))
        target = os.path.join(destination, name) if is_folder and not merges else destination
        _transfer(call, flags, source, target, bool(merges))


def _transfer(
    call: Invocation, flags: dict[str, str], source: str, target: str, merges: bool
) -> None:
    remote = [p for p in (source, target) if call.name == "rsync" and ":" in p.partition("/")[0]]
    if remote:
        call.does(EGRESS)
    if target in remote:
        call.does(SEND)
    symbolic = call.name in ("ln", "cp") and flags.keys() & {"-s", "--symbolic", "--symbolic-link"}
    linked = call.name == "ln" or (call.name == "cp" and flags.keys() & {"-l", "--link"})
    moved = call.name == "mv" or "--remove-source-files" in flags
    is_folder = call.is_folder(source)
    if source not in remote and not symbolic:
        call.reads(source)
    if moved or (linked and not symbolic):  # a hard link is a way to write the original
        call.writes_tree(source)
    if target in remote:
        return
    if merges and not any(flag.startswith("--del") for flag in flags):
        call.writes_into(target)
        for folder in filter(known, call.paths(source)):
            for entry in call.shell.lister.entries(folder):
                call.writes_tree(os.path.join(target, entry.name))
    elif not symbolic and (is_folder or merges):
        call.writes_tree(target)
    else:
        call.writes(target)
    for path in call.paths(target):
        if symbolic:
            call.shell.log.link(path, os.path.join(os.path.dirname(path), source))
        elif is_folder and known(path):
            call.shell.log.made.add(os.path.normpath(path))


def tar(call: Invocation) -> None:
    parsed = table.parse("@tar", _with_dashes(call.args))
    flags = parsed.flags
    archive = flags.get("-f") or flags.get("--file") or "-"
    if ":" in archive.partition("/")[0]:
        call.does(EXECUTE)  # tar reaches another machine through rsh
    creates = flags.keys() & {"-c", "--create", "-r", "--append", "-u", "--update", "--delete"}
    if not creates:
        call.reads(archive)
    elif archive != "-":
        call.writes(archive)
    table_effects.apply_parsed(call, parsed)
    if flags.keys() & {"-x", "--extract", "--get"} and not flags.keys() & {"-O", "--to-stdout"}:
        folder = call.shell.state.folder
        moved = flags.keys() & {"-C", "--directory"}
        call.shell.state = call.shell.state.in_folders((ANY,)) if moved else call.shell.state
        call.writes_into(folder)
        for member in parsed.operands:
            call.writes(os.path.join(folder, member))
    else:
        for member in parsed.operands:
            call.reads(member)


def _with_dashes(args: list[str]) -> list[str]:
    """`tar cfz a.tgz` means `tar -c -f a.tgz -z`."""
    if not args or args[0].startswith("-") or not known(args[0]):
        return args
    rest = iter(args[1:])
    dashed = []
    for letter in args[0]:
        dashed += [f"-{letter}", next(rest, "")] if letter in "fCTXIb" else [f"-{letter}"]
    return [*dashed, *rest]


def patch(call: Invocation) -> None:
    """patch, and the apply_patch that some hosts put on the shell's PATH."""
    if call.name != "patch":
        write_patched(call, call.args[0] if call.args else call.content("-"))
        return
    parsed = table.parse("@patch", call.args)
    flags, operands = parsed.flags, parsed.operands
    source = flags.get("-i") or flags.get("--input") or (operands[1] if operands[1:] else "-")
    table_effects.apply_parsed(call, parsed)
    call.reads(source)
    if "--dry-run" in flags:
        call.lists()
    elif operands:
        call.writes(operands[0])
    else:
        write_patched(call, call.content(source), flags.get("-p") or flags.get("--strip") or "")


def write_patched(call: Invocation, text: str, strip: str = "1") -> None:
    paths = patch_paths(text, strips=strip == "1")
    if not paths or not known(text) or strip not in ("0", "1"):
        call.does(WRITE)
    for path in paths:
        call.writes(path)


def dd(call: Invocation) -> None:
    for argument in call.args:
        key, _, value = argument.partition("=")
        if key == "if":
            call.reads(value)
        elif key == "of" or not known(key):
            call.writes(value or ANY)


def mktemp(call: Invocation) -> str:
    parsed = table.parse("@mktemp", call.args)
    flags = parsed.flags
    if not parsed.fits:
        call.does(EXECUTE)
    template = (parsed.operands[0] if parsed.operands else "tmp.XXXXXXXXXX") + flags.get(
        "--suffix", ""
    )
    folder = flags.get("-p") or flags.get("--tmpdir")
    if not folder and (not parsed.operands or flags.keys() & {"-t", "--tmpdir"}):
        folder = call.shell.state.value("TMPDIR")
    path = os.path.join(folder or "", template)
    if not flags.keys() & {"-u", "--dry-run"}:
        call.writes(path)
    if flags.keys() & {"-d", "--directory"}:
        call.shell.log.made.update(map(os.path.normpath, call.paths(path)))
    return path + "\n"
