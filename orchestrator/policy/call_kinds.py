"""The kind of a call: what a person grants with `approve --for-run`, in the words they are shown.

A kind is a program with its subcommand, a host, a tool or a file. A call that is not known well
enough to be compared with later ones, such as `eval "$x"`, has none.
"""

from __future__ import annotations

import os

from orchestrator.policy.addresses import host_of
from orchestrator.policy.effects import DISCARD, ON_PATHS, RAW_EVAL, WRITE
from orchestrator.policy.shell import table
from orchestrator.policy.shell.values import known
from orchestrator.policy.tools import WRITERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from orchestrator.journal.snapshot import ModeSpec
    from orchestrator.policy.decide import Decision
    from orchestrator.policy.effects import Effect
    from orchestrator.policy.paths import RunPaths
    from orchestrator.policy.tools import Call

REQUESTS = "requests to "
# After these, one more word is needed to say what is done: `gh pr comment`, `npm run lint`.
_GROUPS = frozenset({"gh", "glab", "aws", "az", "gcloud", "run", "compose", "ssh"})


def kinds_of(call: Call, decision: Decision, mode: ModeSpec, run_paths: RunPaths) -> list[str]:
    """The kinds that cover all that is asked about. Empty if some part has no kind."""
    found: list[str] = []
    for ruling in decision.rulings:
        if ruling.tier == "confirm":
            if not (kinds := _kinds(call, ruling.effect, mode, run_paths)):
                return []
            found += kinds
    return list(dict.fromkeys(found))


def _kinds(call: Call, effect: Effect | None, mode: ModeSpec, run_paths: RunPaths) -> list[str]:
    in_shell = call.tool in ("bash", "load_skill")
    if call.tool == "web_fetch" and (url := call.text("url")):
        return _hosts([url])
    if effect is None or not (in_shell or effect.capability in ON_PATHS):
        return [f"the tool {call.tool}"]
    if effect.capability in (RAW_EVAL, DISCARD) or not effect.target:
        return []
    if effect.capability not in ON_PATHS:
        return _of_command(effect.words) if effect.words else []
    # In a mode that limits where files are written, granting the tool would lift that limit.
    limited = any(rule["name"] == WRITE and rule["scope"] for rule in mode["rules"])
    if call.tool in WRITERS and not limited and run_paths.relative(effect.target):
        return [f"the tool {call.tool}, in the worktree"]
    below = os.sep + "**" if effect.recursive else ""
    return [f"{effect.capability}({run_paths.show(effect.target)}{below})"]


def _of_command(words: Sequence[str]) -> list[str]:
    if words[0] in ("curl", "wget"):
        parsed = table.fit(words[0], [*words[1:]])
        assert parsed
        return _hosts([*parsed.operands, *(url for role, url in parsed.values if role == "url")])
    start = command_start(words)
    return [f"the command {' '.join(start)}"] if all(map(known, start)) else []


def _hosts(urls: Sequence[str]) -> list[str]:
    hosts = [host_of(url) for url in urls]
    return [f"{REQUESTS}{host}" for host in hosts] if all(hosts) else []


def command_start(words: Sequence[str]) -> list[str]:
    """The program, and the words that say what it is to do."""
    program, *args = words
    parsed = table.fit(program, args)
    if parsed is None:  # its first argument may be a subcommand, a script or a mode such as -c
        return [program, *args[:1]]
    start, remaining = [program], iter(args)
    for names in parsed.row.subcommands:
        start.append(next(word for word in remaining if word in names))
    has_subcommands = any(row.subcommands for row in table.rows(program))
    unnamed = len(start) == 1 and (has_subcommands or parsed.row.operands[0] == "program")
    if unnamed or (len(start) < 3 and not _GROUPS.isdisjoint(start)):
        start += parsed.operands[:1] or args[len(start) - 1 : len(start)]
    return start
