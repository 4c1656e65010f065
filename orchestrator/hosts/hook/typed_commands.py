"""What a person can type inside the agent: `/mode`, `/modes`, `/approve`, `/reject`, shortcuts.

A host may keep a `/word` for itself, so a message that is just `modegate approve`, `modegate
modes`, `modegate mode NAME` or `modegate reject [--reason TEXT]` works too.
"""

import re
from collections.abc import Mapping

from orchestrator.engine.person import Person
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.errors import ModegateError, Refused
from orchestrator.hosts import adapter_for, uses_hook
from orchestrator.hosts.hook.lifecycle import GATE_SECONDS, engine_for
from orchestrator.hosts.hook.prompt_origin import why_not_a_person
from orchestrator.hosts.protocol import Event, Reply

COMMANDS = {
    "mode": "Switch Modegate's mode, or turn it off",
    "modes": "List Modegate's modes",
    "approve": "Approve what the agent is waiting for",
    "reject": "Reject what the agent is waiting for, with a reason",
}
_SLASHED = re.compile(r"/([\w-]+)(?:\s+(.*))?", re.DOTALL)
# Strict, because a question such as "modegate approve fails, why?" begins the same way.
_SPELLED = re.compile(
    r"modegate +(?:(approve|reject|modes|mode)|(mode) +([\w.-]+)|(reject) +--reason[ =]+(.+)"
    r"|(approve) +(--for-run))",
    re.DOTALL,
)


def run_if_command(event: Event, caller: Caller, home: str, environ: Mapping[str, str]) -> Reply:
    """Carry out the prompt if it is one of our commands. Otherwise the reply is empty."""
    if not (parsed := _parse(event)):
        return Reply()
    word, rest = parsed
    try:
        with engine_for(caller, home, seconds=GATE_SECONDS) as engine:
            if word not in COMMANDS:
                if word not in (shortcuts := _shortcuts(engine)):
                    return Reply()
                word, rest = "mode", f"{shortcuts[word]} {rest}"
            if why := why_not_a_person(event, home, environ):
                raise Refused(
                    f"Only a person may give this command, and {why}. "
                    "A person can give it to `modegate` in a terminal of their own."
                )
            return _carry_out(Person(engine, event.host, caller), caller, word, rest)
    except ModegateError as error:
        return Reply(block=f"Modegate: {error}")


def _parse(event: Event) -> tuple[str, str] | None:
    text = event.text.strip()
    if spelled := _SPELLED.fullmatch(text):
        word, *rest = filter(None, spelled.groups())
        return word, "".join(rest)
    slashed = _SLASHED.fullmatch(text)
    if not slashed:
        return None
    taken = uses_hook(event.host) and adapter_for(event.host).has_command(slashed[1], event)
    return None if taken else (slashed[1], slashed[2] or "")


def _shortcuts(engine: Engine) -> dict[str, str]:
    try:
        return engine.catalog().shortcuts()
    except ModegateError:  # The command may well be the host's, and no concern of ours (G9).
        return {}


def _carry_out(person: Person, caller: Caller, word: str, rest: str) -> Reply:
    """Most replies block the prompt: the host then shows our text, and calls no model."""
    if word in ("approve", "reject"):
        return _answer(person, word == "approve", rest)
    if word == "modes" or not rest:
        return Reply(block=_listing(person.engine, caller))
    name, task = [*rest.split(maxsplit=1), ""][:2]
    if name == "off" and task:
        raise Refused("`/mode off` takes no other words, so nothing was changed.")
    if task == "off":
        _require_bare_mode(person.engine, caller, name)
    if "off" in (name, task):
        return Reply(block=f"Modegate: {person.mode_off()}")
    if not (outcome := person.set_mode(name)).ok:
        raise Refused(outcome.message)
    member = person.engine.member(caller)
    said = f"Modegate: {member and member.mode} mode is on."
    if member and not member.row.workflow and member.row.session is None:
        said += " It replaces this worktree's mode, for every session here."
    return Reply(block=said) if task in ("", "on") else Reply(notice=said, context=said)


def _require_bare_mode(engine: Engine, caller: Caller, name: str) -> None:
    """`/NAME off` ends only that mode: it must not abort a workflow, or lift another mode."""
    member = engine.member(caller)
    if member and member.row.workflow:
        raise Refused(
            f"Workflow {member.row.workflow} is open, so nothing was turned off. "
            "To abort the whole workflow, type `/mode off`."
        )
    active = member and member.mode
    if name != active and (meant := engine.catalog().resolve(name)) != active:
        instead = f" To end {active} mode, type `/mode off`." if active else ""
        raise Refused(f"{meant} mode is not on, so nothing was turned off.{instead}")


def _answer(person: Person, granted: bool, reason: str) -> Reply:
    """This prompt is not blocked, because it has to wake the agent that waits for the answer."""
    for_run = granted and reason.split()[:1] == ["--for-run"]
    reason = reason.removeprefix("--for-run").strip() if for_run else reason
    run, requests = person.questions(for_run=for_run)
    person.answer(run, requests, granted, reason, for_run=for_run)
    verb = "approved" if granted else "rejected"
    titles = "; ".join(request.title for request in requests)
    details = [f"  {line}" for request in requests for line in request.lines]
    onward = (
        "Make the call that was waiting for this again."
        if granted
        else f"The reason: {reason or 'none was given'}. The mode is as it was."
    )
    if ended := person.engine.ledger.load(run.id).outcome:
        onward = f"The run has ended as {ended}. Do no more of its work."
    return Reply(
        notice="\n".join([f"Modegate: you {verb}: {titles}", *details]),
        context=f"Modegate: the person {verb}: {titles}\n{onward}",
    )


def _listing(engine: Engine, caller: Caller) -> str:
    member = engine.member(caller)
    modes = (
        engine.ledger.load(member.row.id).snapshot["modes"] if member else engine.catalog().modes()
    )
    active, width = member and member.mode, max(map(len, modes), default=0)
    lines = [
        f"{'*' if name == active else ' '} {name:<{width}}  {mode['description']}"
        + ("" if mode["advertised"] else " (hidden from agents)")
        for name, mode in sorted(modes.items())
    ]
    return "\n".join([f"Modegate: {f'{active} mode is' if active else 'no mode is'} on.", *lines])
