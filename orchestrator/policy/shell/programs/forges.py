"""gh and glab: whether a command only reads, and from the forge of the project's own remotes."""

from __future__ import annotations

import os
import re

from orchestrator.policy.addresses import host_of, remote_host
from orchestrator.policy.effects import HTTP, REMOTE_READ, SEND, Effect
from orchestrator.policy.shell import table, table_effects, variables
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.programs import repository
from orchestrator.policy.shell.values import ANY, known

_USUAL_HOST = {"gh": ("GH_HOST", "github.com"), "glab": ("GITLAB_HOST", "gitlab.com")}
_FIELDS = frozenset({"-f", "-F", "--field", "--raw-field", "--input"})
# The API's paths that change the branches or publish.
_PUSHES = r"/(?:merges?|merge-upstream|update-branch|contents|git/refs|repository)(?:[/?]|$)"
_PUSHING_MUTATION = r"merge(?:Pull|Branch)|AutoMerge|createCommitOn|(?:create|update|delete)Ref"


def forge(call: Invocation) -> None:
    parsed = table.fit(call.name, call.args)
    assert parsed  # the last row has no subcommand
    with call.shell.log.collecting() as found:
        table_effects.apply_parsed(call, parsed)
        if Effect(REMOTE_READ, call.line) not in found:
            return
        sends = parsed.row.subcommands == [["api"]] and _judge_api(call, parsed)
        if sends or not _is_own_forge(call, parsed):
            del found[Effect(REMOTE_READ, call.line)]
            call.does(HTTP)


def _judge_api(call: Invocation, parsed: table.Parsed) -> bool:
    """Logs what a request to the API changes, and returns whether it may change anything."""
    flags, path = parsed.flags, "".join(parsed.operands[:1])
    method = flags.get("-X") or flags.get("--method") or ""
    given = " ".join(call.args)
    if "-X" in flags and "--method" in flags:
        reads = False
    elif path == "graphql":
        queries = [value for _, value in parsed.values if value.startswith("query=")]
        reads = "--input" not in flags and bool(queries)
        reads = reads and all(known(q) and not re.search(r"mutation|^query=@", q) for q in queries)
    else:
        reads = method.upper() in ("GET", "HEAD") if method else not flags.keys() & _FIELDS
    if reads and not parsed.unknown and "override" not in given.lower():
        if file := path.partition("/contents/")[2].partition("?")[0]:
            call.reads(file)  # it may be a secret file
        return False
    call.does(SEND)
    if re.search(_PUSHES, path) or (path == "graphql" and re.search(_PUSHING_MUTATION, given)):
        call.does("git.push")
    elif re.search(r"/(?:releases|deployments|dispatches)(?:[/?]|$)", path):
        call.does("deploy.production")
    return True


def _is_own_forge(call: Invocation, parsed: table.Parsed) -> bool:
    remotes = repository.project_remotes(call)
    own = {host for address in remotes if (host := remote_host(address))}
    if not own or parsed.unknown or variables.has_unlisted_exports(call.shell.state):
        return False
    variable, usual = _USUAL_HOST[call.name]
    usual = host_of(os.environ.get(variable) or usual) or ANY
    named = [value for role, value in parsed.values if role == "repository"]
    if parsed.row.subcommands[0] == ["repo"]:
        named += parsed.operands
    hosts = {_host_of_repository(name, usual) for name in named}
    hosts |= {host_of(operand) for operand in parsed.operands if "://" in operand}
    if "--hostname" in parsed.flags:
        hosts.add(parsed.flags["--hostname"].lower())
    if not hosts and not _needs_no_remote(parsed):
        return repository.has_only_own_remotes(call)
    return {host and host.removeprefix("api.") for host in hosts or {usual}} <= own


def _needs_no_remote(parsed: table.Parsed) -> bool:
    names = parsed.row.subcommands[0]
    return bool({"api", "search", "gist"} & {*names}) and "{owner}" not in "".join(parsed.operands)


def _host_of_repository(name: str, usual: str) -> str | None:
    """A repository is given as a URL, or as `[HOST/]OWNER/NAME`."""
    if not known(name):
        return None
    if ":" in name:
        return remote_host(name)
    first = name.partition("/")[0].lower()
    return first if name.count("/") > 1 else usual
