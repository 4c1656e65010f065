"""What Modegate does about each kind of event, whichever host sent it."""

from __future__ import annotations

import os

from orchestrator.engine.run import markers
from orchestrator.hosts import memos
from orchestrator.hosts.protocol import AFTER_BATCH, AFTER_CALL, CALL, PROMPT, START, Reply
from orchestrator.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orchestrator.engine.calls.guard import Guard
    from orchestrator.engine.run.members import Caller
    from orchestrator.hosts.protocol import Event

COMMAND_STARTS = ("/", "modegate ")


def handle(event: Event, home: str, environ: Mapping[str, str]) -> Reply:
    """With no run open, this loads nothing of the engine unless the event could open one."""
    _note_firing(event, home)
    if event.kind in (AFTER_CALL, AFTER_BATCH) and event.process is not None:
        return _handle_after_call(event, home)
    if event.window:
        _keep_mode_across_clear(event, home)
    reply = Reply()
    if event.kind == PROMPT and event.text.lstrip().startswith(COMMAND_STARTS):
        from orchestrator.hosts.hook.typed_commands import run_if_command

        reply = run_if_command(event, _caller(event), home, environ)
    elif event.fresh and _config_may_set(b"default_workflow", event):
        from orchestrator.hosts.hook.lifecycle import start_default

        reply = start_default(_caller(event), home)
    folders = [event.cwd, event.project_dir or event.cwd]
    if not reply.block and markers.may_be_governed(home, event.session, folders):
        reply = _govern(event, home, reply)
    elif event.kind == START and _config_may_set(b"baseline", event):
        from orchestrator.hosts.hook.lifecycle import baseline_text

        reply.context = reply.context or baseline_text(_caller(event), home)
    if not (event.kind == CALL and reply.block):
        _leave_memos(event, home, reply)
    return reply


def _handle_after_call(event: Event, home: str) -> Reply:
    from orchestrator.hosts.hook import after_call

    if after_call.is_expected(home, event):
        _govern(event, home, Reply())
        if event.kind == AFTER_BATCH:
            after_call.stop_expecting(home, event)
    return Reply()


def _caller(event: Event) -> Caller:
    from orchestrator.engine.run.members import Caller

    return Caller(
        event.session,
        event.cwd,
        agent=event.agent,
        agent_type=event.agent_type,
        host=event.host,
        project_dir=event.project_dir,
    )


def _govern(event: Event, home: str, reply: Reply) -> Reply:
    from orchestrator.engine.calls.guard import Guard

    guard, caller = Guard(home), _caller(event)
    try:
        if event.kind == CALL:
            return _decide(guard, caller, event)
        if event.kind == AFTER_CALL:
            guard.confirm(caller, event.call_id or "")
        elif event.kind == AFTER_BATCH:
            guard.end_batch(caller)
        elif event.kind in (START, PROMPT):
            if event.kind == PROMPT:
                guard.end_batch(caller)
                if not event.text.lstrip().startswith(COMMAND_STARTS):
                    guard.note_prompt(caller, event.text)
            reply.context = "\n\n".join(filter(None, (reply.context, guard.guidance(caller))))
        elif guard.member(caller):
            from orchestrator.hosts.hook.lifecycle import check_stop

            return check_stop(event, caller, home)
        return reply
    finally:
        guard.close()


def _decide(guard: Guard, caller: Caller, event: Event) -> Reply:
    from orchestrator.policy.tools import Call

    call = Call(event.tool, event.input, event.cwd, event.native, event.call_id)
    call.any_shell = event.any_shell
    decision = guard.decide(caller, call, can_ask=event.can_ask, batch=event.batch)
    changes = {"command": decision.command} if decision.command else None
    if decision.verdict == "allow":
        return Reply(changes=changes)
    if event.process is not None and any(r.tier in ("warn", "confirm") for r in decision.rulings):
        from orchestrator.hosts.hook import after_call

        after_call.expect(guard.home, event)
    if decision.verdict == "ask":
        return Reply(ask=decision.reason, changes=changes)
    return Reply(block=decision.reason or "Modegate denied this call.")


def _leave_memos(event: Event, home: str, reply: Reply) -> None:
    if event.kind == CALL and event.tool == "mode":
        from orchestrator.hosts.hook.caller_tickets import issue

        reply.changes = issue(home, _caller(event), event)
    elif event.kind == START and event.agent:
        memos.leave(home, memos.SUBAGENTS, event.agent, event.agent_type)
    for text in event.scheduled:
        if text.lstrip().startswith(COMMAND_STARTS):
            memos.leave(home, memos.SCHEDULED, text.split())


def _keep_mode_across_clear(event: Event, home: str) -> None:
    """`/clear` gives the same window a new session, which must not silently end its mode."""
    window = (event.window, event.project_dir)
    before = memos.find(home, memos.WINDOWS, window) if event.cleared else None
    if before and markers.may_be_governed(home, before[1], []):
        from orchestrator.hosts.hook.lifecycle import inherit_mode

        inherit_mode(_caller(event), before[1], home)
    memos.leave(home, memos.WINDOWS, window, event.session)


def _note_firing(event: Event, home: str) -> None:
    try:
        root = roots.find_root(event.project_dir or event.cwd)
        memos.touch(home, memos.LAST_FIRED, (event.host, root))
    except OSError:  # Only `doctor` reads this, so it is no reason to refuse.
        pass


def _config_may_set(key: bytes, event: Event) -> bool:
    """Searches the config's text for the key, so that most sessions need load no definitions."""
    config = os.path.join(roots.find_root(event.cwd), ".modegate", "config.yaml")
    try:
        with open(config, "rb") as file:
            return any(key in line.partition(b"#")[0] for line in file)
    except OSError:
        return False
