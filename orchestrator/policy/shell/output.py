"""What a program prints, as far as that decides what the next one may do with it.

`sed -n 1p $(git ls-files)` only reads, because a list of files holds no flags. The same with
`$(cat list)` might edit in place.
"""

from __future__ import annotations

import os

from orchestrator.policy.shell.invocation import worktree
from orchestrator.policy.shell.values import ANY, BREAK, NAME, NUMBER, blurred, known, numeric

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.policy.shell.invocation import Invocation
    from orchestrator.policy.shell.table import Parsed

_LINE_FILTERS = ("head", "tail", "sort", "uniq", "tac", "shuf", "cat", "grep", "egrep", "fgrep")
# Flags with which a filter prints whole lines of its input, and nothing else.
_KEEPS_LINES = frozenset({"-#", "-n", "-r", "-u", "-v", "-E", "-F", "-i", "-z", "-e", "-V", "-k"})
_SEARCHERS = ("grep", "egrep", "fgrep", "rg")
_PRINTS_MATCHES = frozenset("-n -m -i -E -F -w -o -r -R -H --include --exclude-dir".split())  # noqa: SIM905
_LISTS_FILES = frozenset({"-l", "-L", "--files", "--files-with-matches", "--files-without-match"})
_PRINT_A_FOLDER = ("go env GOROOT", "go env GOPATH", "go env GOMODCACHE", "npm root", "npm prefix")
_GIT_LISTINGS = ("ls-files", "merge-base", "describe", "symbolic-ref", "hash-object", "rev-parse")
_GIT_NAMING = frozenset({"--name-only", "--show-current", "-l", "--files-with-matches"})
_GIT_PLAIN = frozenset(
    """-- -# -n -z -m -o -c -d -r -i -q -E -e --short --abbrev-ref --abbrev --verify --tags --always
    --cached --staged --others --modified --exclude-standard --max-parents --max-count --reverse
    --all --diff-filter --no-merges --git-dir --format --pretty --first-parent""".split()  # noqa: SIM905
)


# Output in which only the type of each line's first field is known. No argument can contain BREAK,
# so here it marks that the unknown part ends with its line.
_COUNTS = f"{NUMBER} {NAME}{BREAK}\n"
_COMMITS = f"{NAME} {ANY}{BREAK}\n"
_NUMBERED = f"{NUMBER}:{ANY}{BREAK}\n"
_LOCATED = f"{NAME}:{ANY}{BREAK}\n"  # a file's name, or else a line's number


def first_field(lines: str | None, separator: str) -> str:
    """What `cut -f1` or `awk '{print $1}'` prints for these lines."""
    if lines in (_COUNTS, _COMMITS, _NUMBERED, _LOCATED) and lines[1] == separator:
        return lines[0] + "\n"
    return NUMBER + "\n" if numeric(lines or ANY) else ANY


def printed_by(call: Invocation, parsed: Parsed) -> str:
    name, flags, operands = call.name, parsed.flags.keys(), parsed.operands
    if name == "git":
        return _git(call, parsed)
    if " ".join([name, *call.args]).removesuffix(" -g") in _PRINT_A_FOLDER:
        return NAME + "\n"
    if name in ("wc", "nproc") and not any("files0" in flag for flag in flags):
        return _COUNTS if operands else NUMBER + "\n"
    if name == "grep" and flags <= {"-c", "-v", "-i", "-E", "-F", "-w"} and "-c" in flags:
        return f"{NAME}:{NUMBER}\n" if len(operands) > 2 else NUMBER + "\n"
    replaces = name == "rg" and "-r" in flags
    if name in _SEARCHERS and "-n" in flags and flags <= _PRINTS_MATCHES and not replaces:
        return _NUMBERED if _searches_one_file(call, parsed) else _LOCATED
    if name in _SEARCHERS and flags & _LISTS_FILES and "--label" not in flags:
        return NAME + "\n"
    if name in ("ls", "fd", "fdfind") and flags <= {*"-1 -a -A -d -t -r -S -e -0 -H".split()}:  # noqa: SIM905
        return "\n".join([*(operands if name == "ls" else ()), NAME, ""])
    if name in _LINE_FILTERS or name in ("tr", "cut"):
        return _filtered(call, parsed)
    if name in ("seq", "expr") and not flags and numeric("".join(operands).replace("+", "")):
        return NUMBER + "\n"
    if name == "date" and len(operands) == 1 and not operands[0].strip("+%YmdHMSsNFjy_-"):
        return (NUMBER if operands[0][1:2] == "%" else ANY) + "\n"
    if name == "stat" and operands and {*parsed.flags.values()} <= {"%s", "%Y"} and flags:
        return NUMBER + "\n"
    return _path(call, operands) if not flags - {"-f"} else ANY


def _searches_one_file(call: Invocation, parsed: Parsed) -> bool:
    files = parsed.operands[1:]
    if len(files) > 1 or parsed.flags.keys() & {"-r", "-R", "-H"}:
        return False
    if not files:
        return call.shell.piped and call.name != "rg"
    return NAME not in files[0] and not call.is_folder(files[0])


def _filtered(call: Invocation, parsed: Parsed) -> str:
    stdin, flags = call.shell.stdin or ANY, parsed.flags.keys()
    if call.name == "cut":
        picks_first = flags == {"-d", "-f"} and parsed.flags["-f"] == "1" and not parsed.operands
        return first_field(stdin, parsed.flags["-d"]) if picks_first else ANY
    if call.name == "tr":
        if "-d" in flags and numeric(stdin):
            return NUMBER + "\n"
        joins = parsed.operands in (["\\n", " "], ["\\n", "\\0"])
        return stdin if joins and not flags and NAME in stdin else ANY
    if len(parsed.operands) > call.name.endswith("grep") or not flags <= _KEEPS_LINES:
        return ANY
    if call.name == "cat" and not flags:
        return stdin
    # It is not known which lines remain. So the output is known only if the input was a list of
    # names or numbers, where any subset is such a list too.
    return stdin if NAME in stdin or NUMBER in stdin else ANY


def _path(call: Invocation, operands: list[str]) -> str:
    folder = call.shell.state.folder
    if call.name == "pwd":
        return folder + "\n"
    if call.name in ("whoami", "hostname", "uname"):
        return NAME + "\n"
    if len(operands) != 1 or ANY in operands[0]:
        return ANY
    path = operands[0]
    if call.name == "which":
        return f"/usr/bin/{path}\n" if "/" not in path else ANY
    if call.name not in ("dirname", "basename", "realpath", "readlink"):
        return ANY
    if not known(path) or not known(folder):
        return NAME + "\n"
    if call.name == "dirname":
        return (os.path.dirname(path.rstrip("/")) or ("/" if path[:1] == "/" else ".")) + "\n"
    if call.name == "basename":
        return os.path.basename(path.rstrip("/")) + "\n"
    resolves = call.name == "realpath" or "-f" in call.args
    return os.path.realpath(os.path.join(folder, path)) + "\n" if resolves else NAME + "\n"


def _git(call: Invocation, parsed: Parsed) -> str:
    subcommand, flags = call.args[0], parsed.flags
    if call.args == ["rev-parse", "--show-toplevel"]:
        return worktree(call.shell.state.folder) + "\n"
    if subcommand == "rev-list" and "--count" in flags:
        return NUMBER + "\n"
    if subcommand == "log" and flags.keys() - {"-#", "-n", "--reverse", "--"} == {"--oneline"}:
        return _COMMITS
    layout = flags.get("--format") or flags.get("--pretty") or ""
    hashes = layout.removeprefix("format:") in ("%H", "%h", "%(refname:short)", "%(refname)")
    lists = subcommand in (*_GIT_LISTINGS, "rev-list") or flags.keys() & _GIT_NAMING
    names = hashes if layout or subcommand in ("log", "show") else lists or call.args == ["tag"]
    plain = flags.keys() <= _GIT_PLAIN | _GIT_NAMING
    # rev-parse prints back what it does not understand.
    echoes = subcommand == "rev-parse" and (
        not flags.keys() <= {"--short", "--abbrev-ref", "--verify", "--git-dir", "-q"}
        or blurred(" ".join(parsed.operands)) == ANY
    )
    return NAME + "\n" if names and plain and not echoes else ANY
