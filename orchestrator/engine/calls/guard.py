"""Decides an agent's tool calls and records each decision before the host hears it (G1, G7, G8).

The hook runs this for every call. Whatever only some calls need is imported where it is used.
"""

from __future__ import annotations

import os

from orchestrator.engine.calls.judged import JudgedCall
from orchestrator.engine.run.members import Caller, Member, member_of, switch_note
from orchestrator.errors import ModegateError, Refused
from orchestrator.journal import events
from orchestrator.journal.store import Store
from orchestrator.policy.decide import Decision, judge, organisations_denial
from orchestrator.policy.paths import RunPaths, inside
from orchestrator.policy.tools import INFRASTRUCTURE
from orchestrator.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from orchestrator.journal.snapshot import ModeSpec
    from orchestrator.journal.store import RunRow
    from orchestrator.policy.tools import Call

__all__ = ["Caller", "Guard"]


class Guard:
    def __init__(self, home: str, store: Store | None = None) -> None:
        self.home = home
        self.store = store or Store(home)

    def close(self) -> None:
        self.store.close(lazily=True)

    def member(self, caller: Caller) -> Member | None:
        return member_of(self.store, caller)

    def decide(
        self,
        caller: Caller,
        call: Call,
        *,
        can_ask: bool,
        batch: Callable[[], str | None] | None = None,
        pending_verdict: str = "deny",
    ) -> Decision:
        """Never raises: during a run, an error is a denial that gives its cause.

        `can_ask` says that the host will put an `ask` to the person. Otherwise the call waits for
        `modegate approve`, and gets `pending_verdict`. `batch` gives a value that changes once the
        agent has been handed its last results.
        """
        member = None
        try:
            while member := self.member(caller):
                judged = self._judge(member, caller, call)
                if member.row.position.get("between") and not member.bound:
                    _hold_between_steps(judged)
                lifted = False
                if member.row.position.get("observed") and judged.decision.verdict != "allow":
                    from orchestrator.engine.calls.observing import lifts

                    lifted = lifts(judged)
                with self.store.transaction():
                    row = self.store.run(member.row.id)
                    if (
                        not row
                        or row.closed
                        or row.position != member.row.position
                        or row.root != member.row.root
                    ):
                        continue  # the run moved while the call was being judged
                    self._record(judged, can_ask, batch, pending_verdict, lifted)
                if os.environ.get("MODEGATE_DEBUG"):
                    _log_decision(judged)
                return judged.decision
            return Decision("allow", "no-run", "No run is open.")
        except Exception as error:
            cause = str(error) if isinstance(error, ModegateError) else _crash(error, member)
            return Decision("deny", "error", f"Modegate could not check this call. {cause}")

    def confirm(self, caller: Caller, call_id: str) -> None:
        """The host ran a call. If we had asked about it, then the person allowed it."""
        if member := self.member(caller):
            from orchestrator.engine.calls.asking import confirm

            confirm(self.store, member.row, caller, call_id)

    def end_batch(self, caller: Caller) -> None:
        """The host has handed the agent the results of its calls, and so any warnings."""
        if member := self.member(caller):
            from orchestrator.engine.calls.warning import note_warnings_read

            note_warnings_read(self.store, member.row, caller)

    def note_prompt(self, caller: Caller, text: str) -> None:
        if not caller.agent and (member := self.member(caller)) and not member.bound:
            from orchestrator.engine.calls.naming import name_after

            name_after(self.store, member.row, text)

    def guidance(self, caller: Caller) -> str:
        """The active mode's guidance for this caller, or nothing when no mode is active."""
        from orchestrator.engine.run import briefing
        from orchestrator.engine.run.ledger import Ledger

        member = self.member(caller)
        if not member or not member.mode:
            return ""
        run = Ledger(self.store).load(member.row.id).seen_by(caller.session)
        mode = acting_mode(run.snapshot["modes"][member.mode], caller)
        return briefing.guidance(
            run, member.step, mode, subagent=bool(caller.agent), driven=bool(member.bound)
        )

    def _judge(self, member: Member, caller: Caller, call: Call) -> JudgedCall:
        row, active = member.row, member.mode or ""
        rules = self.store.rules(row.id, active)
        twin, scope = None, row.position["scope"]
        if own := member.apart(caller.session):
            from orchestrator.engine.calls.apart import UnitPaths

            run_paths: RunPaths = UnitPaths(own["root"], self.home, rules["config"], row.root)
            scope = own["scope"]
        else:
            if call.cwd != row.root:
                twin = _other_worktree(row.root, call.cwd) or _old_path(self.home, row, call)
            run_paths = RunPaths(row.root, self.home, rules["config"], twin)
        run_paths.persons_edits = lambda: self._dirty_at_start(row.id)
        # A session's own mode governs it in any folder, so it needs none.
        if member.adrift and row.session is None and call.tool != "mode":
            from orchestrator.engine.run.relocation import missing

            raise Refused(missing(row))
        if not active:
            decision = organisations_denial(call, run_paths) or _with_no_mode(member)
            return JudgedCall(member, caller, call, decision, None, run_paths)
        name = acting_mode(rules["modes"][active], caller)
        if name != active:
            rules = self.store.rules(row.id, name)
        mode = rules["modes"][name]
        decision = judge(call, rules, name, run_paths, scope, granted=name != active)
        if row.position.get("observed"):  # no sandbox, and no advice for a call that goes ahead
            return JudgedCall(member, caller, call, decision, mode, run_paths)
        if decision.verdict == "deny":
            decision.reason += _way_forward(member, caller, decision)
        elif call.tool == "bash" and rules["config"]["sandbox"]:
            from orchestrator.engine.calls.confine import confine_call

            decision = confine_call(call, decision, mode, run_paths)
        if decision.verdict != "allow" and (
            switch := switch_note(row.root, row.position.get("branch"))
        ):
            decision.reason += f" {switch}"
        return JudgedCall(member, caller, call, decision, mode, run_paths)

    def _dirty_at_start(self, run: str) -> Sequence[str] | None:
        started = next(self.store.events(run, routine=False))
        return started.dirty if isinstance(started, events.RunStarted) and started.tree else None

    def _record(
        self,
        judged: JudgedCall,
        can_ask: bool,
        batch: Callable[[], str | None] | None,
        pending_verdict: str,
        lifted: bool,
    ) -> None:
        store, run, verdict = self.store, judged.member.row.id, judged.decision.verdict
        if lifted:
            from orchestrator.engine.calls.observing import record

            record(store, judged)
        elif verdict == "warn":
            from orchestrator.engine.calls.warning import settle_warning

            settle_warning(store, judged, batch() if batch else None)
        elif verdict == "ask":
            from orchestrator.engine.calls.asking import settle_question

            settle_question(store, judged, can_ask, pending_verdict)
        else:
            event = events.CallAllowed if verdict == "allow" else events.CallDenied
            store.append(run, judged.caller.actor, event(**judged.fields()))
        # A subagent's parent is an author too.
        for actor in judged.caller.lineage if judged.makes_an_author() else ():
            if not store.has_event(run, events.AuthorNoted, actor):
                store.append(run, actor, events.AuthorNoted(step=judged.member.step))


def acting_mode(active: ModeSpec, caller: Caller) -> str:
    """A subagent takes the mode that `delegates` grants its type, and otherwise inherits."""
    granted = active["delegates"].get(caller.agent_type or "") if caller.agent else None
    return granted or active["name"]


def _with_no_mode(member: Member) -> Decision:
    if not member.bound:
        return Decision("allow", "no-mode")
    over = f"Step {member.bound} is over, and this agent was started for it alone. Stop now."
    return Decision("deny", "step-over", over)


def _hold_between_steps(judged: JudgedCall) -> None:
    """No step would answer for an edit now, and a command's own files must stay its own."""
    if judged.makes_an_author() if judged.mode else judged.call.tool not in INFRASTRUCTURE:
        why = 'The run is between steps. Call the mode tool: operation "current" says how to go on.'
        judged.decision = Decision("deny", "between-steps", why)


def _way_forward(member: Member, caller: Caller, decision: Decision) -> str:
    position = member.row.position
    if (own := member.apart(caller.session)) and decision.rule == "protected-path":
        return f" Other worktrees are protected too. Work only in your own: {own['root']}."
    if not decision.rule.endswith("block") and not decision.rule.startswith("block"):
        return ""  # the rule applies in every mode, and its reason says what to do
    if caller.agent or member.bound:
        return " Work within this mode, and say in your report what you could not do."
    if position["finishes"]:
        move = 'operation "set" goes back to any earlier step; operation "clear" finishes the run'
    elif position["next"]:
        move = f'operation "set" asks to move on, to {" or ".join(position["next"])}'
    else:
        move = 'operation "current" says what is allowed; only the person may be able to lift this'
    return f" Work within this mode, or call the mode tool: {move}."


def _other_worktree(root: str, cwd: str) -> str | None:
    """The other worktree of the run's repository that the caller is working in, if any."""
    top = roots.worktrees_above(cwd)[-1]
    shared = roots.main_repository(root) or os.path.join(root, ".git")
    return top if top != root and roots.main_repository(top) == shared else None


def _old_path(home: str, row: RunRow, call: Call) -> str | None:
    """The path that the worktree had before a rename, if the host still says that it is there.

    The host's shell has moved with the folder, so the call's `cwd` is corrected too.
    """
    if inside(row.root, call.cwd):
        return None
    from orchestrator.engine.run.anchors import Anchor

    old = Anchor(home, row.id).former_root(call.cwd)
    if old and not os.path.isdir(call.cwd):
        call.cwd = row.root + call.cwd[len(old) :]
    return old


def _log_decision(judged: JudgedCall) -> None:
    from orchestrator import log

    member, decision = judged.member, judged.decision
    with log.bound(run=member.row.id, step=member.step):
        log.debug(
            "call decided", tool=judged.call.tool, verdict=decision.verdict, rule=decision.rule
        )


def _crash(error: Exception, member: Member | None) -> str:
    from orchestrator import log

    log.internal_error(error, run=member and member.row.id, step=member and member.step)
    return (
        f"Cause: {type(error).__name__}: {error}. If it happens again, tell the person: "
        "`modegate doctor` checks the set-up, and `modegate abort` ends the run."
    )
