"""The forms in which a known program only prints its version, its help or what it has installed."""

from __future__ import annotations

from orchestrator.policy.effects import READ
from orchestrator.policy.shell import table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.policy.shell.invocation import Invocation

# These read a subcommand's --help themselves. Others, such as `pnpm test --help`, pass it on to a
# script, and BSD's `rm a --help` takes it for a file.
_WITH_SUBCOMMANDS = frozenset(
    """aws az brew cargo docker flyctl gcloud gh glab go golangci-lint helm kubectl npm pip
    podman poetry pulumi ruff rustup terraform tofu uv vercel wrangler""".split()  # noqa: SIM905
)
# Any other word may be an alias of the project's, which cargo would run.
_CARGOS_OWN = ("add", "build", "check", "clippy", "doc", "publish", "run", "test", "tree", "update")


def is_asked(call: Invocation) -> bool:
    args = call.args
    if args in (["--version"], ["--help"]) or (call.program == "python" and args == ["-V"]):
        return True
    if call.program not in _WITH_SUBCOMMANDS or not args:
        return False
    *words, last = args
    if not all(word.replace("-", "").isalnum() and word[0] != "-" for word in words):
        return False
    if call.name == "cargo" and not {*args} <= {*_CARGOS_OWN, "help", "--help", "-h"}:
        return False
    if args[0] == "help":
        return last.replace("-", "").isalnum()
    if last not in ("--help", "-h"):
        return False
    # A later word may begin another command, as in `docker run IMAGE --help`.
    parsed = table.fit(call.program, words)
    return len(words) <= 1 or call.name == "gh" or bool(parsed and not parsed.operands)


def lists_packages(call: Invocation) -> bool:
    """Whether this is `pip list` or the like, which says most when it is a project's own pip."""
    by_python = call.program == "python" and call.args[:2] == ["-m", "pip"]
    if not (by_python or call.program == "pip"):
        return False
    parsed = table.fit("pip", call.args[2:] if by_python else call.args)
    return bool(parsed and parsed.fits and parsed.row.capabilities == [READ])
