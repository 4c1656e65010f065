"""git's reads of a remote, and its ways to rewrite what a remote is known to have.

A run trusts the commits that the remote has, so an agent may update remote-tracking refs only by
fetching them from the remote that they stand for.
"""

from __future__ import annotations

from orchestrator.policy.addresses import remote_host
from orchestrator.policy.effects import EGRESS, REMOTE_READ
from orchestrator.policy.shell import table, variables
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.programs import repository
from orchestrator.policy.shell.values import known

_TRACKING = "refs/remotes"
# With only these, a fetch changes nothing but remote-tracking refs and tags that are new.
_PLAIN_FETCH = frozenset(
    """-q -v -p -t -n -j -4 -6 --quiet --verbose --prune --tags --no-tags --all --multiple --dry-run
    --progress --jobs --atomic --porcelain --no-recurse-submodules --no-write-fetch-head --no-prune
    --no-auto-gc --no-auto-maintenance --unshallow --deepen --""".split()  # noqa: SIM905
)
_CHANGES_A_REMOTE = ("add", "set-url", "rename", "remove", "rm", "set-branches")


def judge(call: Invocation, parsed: table.Parsed) -> None:
    subcommand, operands = call.args[0], parsed.operands
    action = next((arg for arg in call.args[1:] if arg[:1] != "-"), "")
    if subcommand in ("fetch", "pull"):
        _fetch(call, parsed)
    elif subcommand == "ls-remote" or (subcommand, action) == ("remote", "show"):
        asked: list[str | None] = [*operands]
        asked = asked[:1] or [None] if subcommand == "ls-remote" else asked
        local = not any(
            remote_host(address) or not known(address)
            for name in asked
            for address in repository.addresses(call, name)
        )
        if not local and not parsed.flags.keys() & {"-n", "--get-url"}:
            _reads(call, parsed, asked)
    elif subcommand == "remote" and action in ("update", "prune"):
        if not _reads(call, parsed, [*operands] or [None]):
            call.does("git.write")
    elif subcommand == "remote" and (action in _CHANGES_A_REMOTE or not known(action)):
        repository.writes(call, "config")
    elif "git.write" in parsed.row.capabilities and _sets_tracking_refs(call, parsed, action):
        repository.writes(call, "refs/replace" if subcommand == "replace" else _TRACKING)


def _sets_tracking_refs(call: Invocation, parsed: table.Parsed, action: str) -> bool:
    subcommand, flags = call.args[0], parsed.flags.keys()
    if subcommand in ("update-ref", "symbolic-ref"):
        named = parsed.operands[:1] if subcommand == "update-ref" else parsed.operands
        return "--stdin" in flags or any(map(_may_be_tracking, named))
    if subcommand == "remote":
        return action == "set-head" and not flags & {"-a", "--auto"}
    # A replacement gives one of the remote's commits other content.
    return subcommand in ("replace", "fast-import")


def _may_be_tracking(ref: str) -> bool:
    start = ref.lower().removeprefix("refs/")
    if not known(start.partition("/")[0]):
        return True
    return "remotes/".startswith(start.partition("*")[0]) or start.startswith(
        ("remotes/", "replace/")
    )


def _fetch(call: Invocation, parsed: table.Parsed) -> None:
    flags, operands = parsed.flags.keys(), parsed.operands
    several = bool(flags & {"--all", "--multiple"})
    names: list[str | None] = [*(operands if several else operands[:1])] or [None]
    own = _reads(call, parsed, names)
    changes = not own or not flags <= _PLAIN_FETCH
    for refspec in () if several else operands[1:]:
        source, _, destination = refspec.lstrip("+").partition(":")
        usual = f"{_TRACKING}/{names[0]}/{source.removeprefix('refs/heads/')}"
        if not destination or (own and destination == usual):
            continue
        changes = True
        if _may_be_tracking(destination):
            repository.writes(call, _TRACKING)
    if "--refmap" in flags or "--stdin" in flags:
        repository.writes(call, _TRACKING)
    if changes and call.args[0] == "fetch":
        call.does("git.write")


def _reads(call: Invocation, parsed: table.Parsed, names: list[str | None]) -> bool:
    """Logs the request, and returns whether it surely goes to the project's own remotes."""
    state = call.shell.state
    diverted = (
        parsed.unknown
        or "--upload-pack" in parsed.flags
        or variables.has_unlisted_exports(state)
        or bool(state.facts.keys() & {repository.RECONFIGURED, "GIT_SSH", "GIT_SSH_COMMAND"})
    )
    own = not diverted and all(repository.has_only_own_remotes(call, name) for name in names)
    call.does(REMOTE_READ if own else EGRESS)
    return own
