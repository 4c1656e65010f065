"""The kinds of event, each with the keys of its `data`.

`step` is where the run was: a step's name, a bare mode's name, or `STEP/MODE` in a detour.
`channel` is how a request arrived: cli, api, web, mcp, driver, config, or a host's name.
"""

ENGINE = "engine"  # the actor of what Modegate does by itself

# format, run, root, session (None governs the worktree), workflow, task, snapshot, definitions
# (the snapshot's digest), step, tree, commit, dirty, left_out (gate -> why), channel
RUN_STARTED = "run.started"
# envelope
RUN_SEALED = "run.sealed"
# outcome (finished, aborted), reason, channel; then key and signature, or unsigned (why not)
RUN_CLOSED = "run.closed"

# session, host, step (the one that the driver bound it to)
SESSION_JOINED = "session.joined"
# step. The event's actor is the author.
AUTHOR_NOTED = "author.noted"

# The driver's agents. Both: step, session, agent, model, attempt, unit, log (below the state home)
AGENT_STARTED = "agent.started"
# Also exit_code, problem (None if it ended well), seconds, tokens (input, output), cost (dollars)
AGENT_EXITED = "agent.exited"

# All five: step, mode, tool, native, input (masked, without file contents), cwd, rule, and effects
# as [capability, target, recursive]. All but the first: reason.
CALL_ALLOWED = "call.allowed"
CALL_DENIED = "call.denied"
CALL_WARNED = "call.warned"  # also warnings, batch
CALL_ASKED = "call.asked"  # the host put it to the person
CALL_PENDING = "call.pending"  # the host could not, so it was denied for now
CALLS = (CALL_ALLOWED, CALL_DENIED, CALL_WARNED, CALL_ASKED, CALL_PENDING)
# A call that a person allowed went ahead: step, subject, paths, channel
CALL_CONFIRMED = "call.confirmed"
# The actor has been handed the warnings given so far. No data.
WARNINGS_READ = "warnings.read"

# step, name, artifact, digest, tree, facts
ARTIFACT_SUBMITTED = "artifact.submitted"
# step, name, problems
ARTIFACT_REFUSED = "artifact.refused"
# key, gate, baseline (None if it could not be taken), problem
BASELINE_TAKEN = "baseline.taken"
# paths
LEFTOVERS_NOTED = "leftovers.noted"
# step, gate, kind, status, summary, details, facts, tree, seconds, key (if reusable), reused
GATE_CHECKED = "gate.checked"
# gate, reason, channel
GATE_WAIVED = "gate.waived"
# step, unit, tree, evidence
UNIT_FINISHED = "unit.finished"

# kind (see engine.moves), from, to, mode, tree, evidence (seqs of gate.checked), reopened, channel;
# plan (seq and ordered units) when the step that was left delivered one
TRANSITION_FIRED = "transition.fired"
# step, to, code, message, channel
TRANSITION_REFUSED = "transition.refused"

# kind (gate, move, call), step, gate, subject, title, lines, adopts, blocking; call_id and paths
# for a call; overrules for a gate, if granting it sets a failure aside.
# The event's seq is the request's id.
APPROVAL_REQUESTED = "approval.requested"
# Both: request, title, reason, channel
APPROVAL_GRANTED = "approval.granted"
APPROVAL_REJECTED = "approval.rejected"

# Both: step, cause (changes, citations), tree, message
STOP_HELD = "stop.held"
STOP_UNVERIFIED = "stop.unverified"
