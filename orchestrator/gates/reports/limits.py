"""Has a linter report everything, and reads its exit code as that linter means it."""

import json
import re
from pathlib import Path

_BIOME = r"biome(?:@\S+)? (?:lint|check|ci|format)"
# How a tool is called, and the flags that lift its caps.
_UNCAPPED = {
    # The second flag is for a change to none but files that the project tells Biome to ignore.
    _BIOME: ("--max-diagnostics=65535", "--no-errors-on-unmatched"),
    r"golangci-lint run": ("--max-issues-per-linter=0", "--max-same-issues=0"),
}
_CUT = re.compile(r"^(Diagnostics not shown: \d+|.*\d+/\d+ issues .* were hidden.*)", re.M)
_SCRIPT = re.compile(r"(?:(npm) run|pnpm(?: run)?|yarn(?: run)?|bun run)(?: -\S+)* ([\w:.-]+)(.*)")
# Exit codes that mean "there are findings", where 1 is not the only one.
_FOUND = {
    "pylint": range(2, 32, 2),  # a bit for each class of message; 1 is a crash
    "tsc|vue-tsc|make|stylelint": (2,),
    "cargo": (101,),
    "xargs": (123,),
}


def uncapped(command: str, root: Path) -> str:
    """`command`, told to print every finding. Also if it only calls a script of package.json."""
    for call, flags in _UNCAPPED.items():
        call = rf"(?<![^\s/]){call}(?=\s|$)"
        script = _script(command, root)
        if re.search(call, command):
            for name in (flag.partition("=")[0] for flag in flags):
                command = re.sub(rf" {name}(?:[= ](?:\d+|none))?(?=\s|$)", "", command)
            command = re.sub(call, rf"\g<0> {' '.join(flags)}", command)
        elif re.search(rf"{call}[^;&|]*$", script):
            lacking = [flag for flag in flags if flag.partition("=")[0] not in script + command]
            dashes = ["--"] if command.startswith("npm") and " -- " not in command else []
            command = " ".join([command, *dashes, *lacking]) if lacking else command
    return command


def cut_short(output: str) -> str | None:
    """The line in which a tool says that it left findings out."""
    match = _CUT.search(output)
    return match[0] if match else None


def means_findings(command: str, exit_code: int) -> bool:
    called = (codes for tool, codes in _FOUND.items() if re.search(rf"\b({tool})\b", command))
    return exit_code == 1 or any(exit_code in codes for codes in called)


def _script(command: str, root: Path) -> str:
    call = _SCRIPT.fullmatch(command)
    if not call or re.search(r"[;&|<>]", call[3]):
        return ""
    try:
        return str(json.loads((root / "package.json").read_bytes())["scripts"][call[2]])
    except (OSError, ValueError, LookupError, TypeError):
        return ""
