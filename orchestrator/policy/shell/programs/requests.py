"""curl and wget: whether a request stays on this machine, and whether it only reads."""

from __future__ import annotations

from orchestrator.policy.addresses import is_loopback
from orchestrator.policy.effects import HTTP, LOOPBACK, SEND
from orchestrator.policy.shell import table, table_effects, variables
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.values import NUMBER

_SENDS = frozenset(
    """-d -F -T --data --data-binary --data-raw --data-urlencode --json --form --upload-file
    --post-data --post-file --body-file""".split()  # noqa: SIM905
)
_METHODS = ("-X", "--request", "--method")
_GOES_ELSEWHERE = {"curl": {"-x", "-K", "--config"}, "wget": {"-i"}}


def request(call: Invocation) -> None:
    parsed = table.fit(call.name, call.args)
    assert parsed  # the last row of each has no selecting flag
    table_effects.apply_parsed(call, parsed)
    flags = parsed.flags
    urls = [*parsed.operands, *(value for role, value in parsed.values if role == "url")]
    direct = parsed.fits and not parsed.unknown and not flags.keys() & _GOES_ELSEWHERE[call.name]
    direct = direct and not variables.has_unlisted_exports(call.shell.state)
    local = direct and urls and all(is_loopback(url.replace(NUMBER, "1")) for url in urls)
    call.does(LOOPBACK if local else HTTP)
    if not direct:  # a grant for the host that it names would not say where it goes
        call.shell.log.note_words(call.line, ())
    sends = flags.keys() & _SENDS and not flags.keys() & {"-G", "--get"}
    if sends or any(flags.get(flag, "GET").upper() not in ("GET", "HEAD") for flag in _METHODS):
        call.does(SEND)
