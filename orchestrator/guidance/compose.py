"""Everything that the agent reads, in two layers that never repeat each other.

The invariant layer says how the `mode` tool works. Its bytes never change, so a host's prompt cache
stays valid. The engaged layer describes the active mode, which is passed in as an argument.
"""

from __future__ import annotations

from orchestrator.guidance.mounts import BODY, mounted, text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from orchestrator.journal.snapshot import Item, ModeSpec, Snapshot

# Hosts cut injected text at a `_size` of about 10,000. This leaves room for what a host adds.
LIMIT = 9_700
MAX_INSTRUCTIONS = 2_500  # a longer prompt is fetched whole, as a cut could leave data unmarked

_INVARIANT = """\
Modegate can place this session in a mode, which limits your tools. A reminder names the mode \
while one is active; with no such reminder, nothing is limited. Use the `mode` tool, with one \
of these as `operation`:
- list, current: the modes there are, and where you stand.
- set (name), clear: ask to move on or to leave. Modegate runs the gates itself, and moves you \
only if they pass.
- start (name): begin a workflow.
- submit (name, artifact): hand in a piece of work as JSON.
- verify: run the gates without moving.
- load (name): read a skill, an agent's brief or a context file.
A refusal gives its cause and your next move. Follow it; do not look for another route to the \
same effect. Only a person approves, waives or aborts: when one is awaited, say so and end your \
turn.
A subagent starts with none of this conversation. Brief it with the goal, the files, the limits \
it works under, and what to report back."""

_LOAD_THESE = "Too long to give here in full. Before you begin, call mode(load) with each name: "

_TIERS = {
    "safe": "Allowed",
    "warn": "Refused once, then allowed",
    "confirm": "A person is asked first",
    "block": "Blocked",
}


class RunFacts:
    """What the engaged layer tells the agent about its run."""

    __slots__ = (
        "about_moves",
        "driven",
        "finishes",
        "gates",
        "instructions",
        "moves",
        "notes",
        "step",
        "subagent",
        "task",
        "workflow",
    )

    def __init__(
        self,
        *,
        workflow: str | None = None,
        step: str | None = None,
        task: str | None = None,
        moves: Sequence[str] = (),
        about_moves: str = "",
        finishes: bool = False,
        gates: Sequence[str] = (),
        notes: Sequence[str] = (),
        subagent: bool = False,
        driven: bool = False,
        instructions: str = "",
    ) -> None:
        self.workflow = workflow
        self.step = step
        self.task = task
        self.moves = moves  # the steps or modes that the agent may ask for
        self.about_moves = about_moves
        self.finishes = finishes  # `clear` ends the run from here
        self.gates = gates
        self.notes = notes  # such as the active unit, findings to fix, or a rejection
        self.subagent = subagent
        self.driven = driven  # the driver moves the run, not the agent
        self.instructions = instructions  # the step's own, which follow the mode's guidance


def invariant() -> str:
    """The layer that is the same in every mode, and when no mode is active."""
    return _INVARIANT


def baseline(snapshot: Snapshot) -> str:
    """What the config makes available while no mode is active. Empty if there is nothing."""
    items = mounted(snapshot, None)
    offers = "\n".join(_offers(items))
    context = {name: item["text"] for name, item in items.items() if item["kind"] == "context"}
    return _join(offers, *_fitted(context, "", LIMIT - len(_INVARIANT) - _size(offers), ()))


def engaged(snapshot: Snapshot, mode: str, facts: RunFacts | None = None) -> str:
    """The layer for the active mode. Text that does not fit is named, for `mode(load)` to fetch."""
    spec = snapshot["modes"][mode]
    facts = facts or _outside_a_run(snapshot, spec)
    items = mounted(snapshot, mode)
    head = _escaped("\n".join([*_position(spec, facts), *_policy(spec), *_offers(items)]))
    tail = _escaped("\n".join(_next_steps(facts)))
    opening, closing = f'<system-reminder source="mode-{mode}">\n', "\n</system-reminder>"

    preload = {snapshot["library"][key]["name"] for key in spec["preload"]}
    skills = [n for n, item in items.items() if item["kind"] == "skill" and item["name"] in preload]
    context = [name for name, item in items.items() if item["kind"] == "context"]
    texts = {name: _escaped(text_of(items[name], mode)) for name in [*context, *skills]}
    room = LIMIT - sum(map(_size, (_INVARIANT, opening, head, tail, closing)))
    return (
        opening + _join(head, *_fitted(texts, _escaped(spec["body"]), room, skills), tail) + closing
    )


def _outside_a_run(snapshot: Snapshot, spec: ModeSpec) -> RunFacts:
    modes, moves = snapshot["modes"], spec["allowed_transitions"]
    if moves is None:
        moves = sorted(name for name in modes if modes[name]["advertised"] and name != spec["name"])
    return RunFacts(
        moves=[name for name in moves if name in modes],
        finishes=spec["allow_clear"],
        gates=[gate["name"] for gate in spec["gates"] if not gate["skip"]],
    )


def _position(spec: ModeSpec, facts: RunFacts) -> list[str]:
    lines = [_clip(f"Active mode: {spec['name']}. {spec['description']}".rstrip(), 400, "list")]
    if facts.workflow:
        lines.append(f"Workflow: {facts.workflow}, at step {facts.step}.")
    if facts.task:
        lines.append(_clip(f"Task: {facts.task}", 1500))
    if facts.notes:
        lines.append(_clip("\n".join(facts.notes), 2000))
    return lines


def _policy(spec: ModeSpec) -> list[str]:
    lines = []
    for tier, label in _TIERS.items():
        entries = [
            f"{rule['name']}({rule['scope']})" if rule["scope"] else rule["name"]
            for rule in spec["rules"]
            if rule["tier"] == tier
        ]
        if tier == spec["default_action"]:
            entries.append("anything not listed")
        if entries:
            lines.append(_clip(f"{label}: {', '.join(entries)}.", 400))
    if spec["delegates"]:
        pairs = ", ".join(f"{agent} in {mode}" for agent, mode in sorted(spec["delegates"].items()))
        lines.append(_clip(f"Subagents that run in another mode: {pairs}.", 300))
    return lines


def _offers(items: dict[str, Item]) -> list[str]:
    """The lines that list the agents and skills that can be loaded."""
    lines = []
    for kind, label in (("agent", "Agents, whose briefs you can load"), ("skill", "Skills")):
        offered = {
            name: item["description"] for name, item in items.items() if item["kind"] == kind
        }
        line = "; ".join(f"{name} ({text})" if text else name for name, text in offered.items())
        if len(line) > 500:
            line = ", ".join(offered)
        if offered:
            lines.append(_clip(f"{label}: {line}.", 550, "load"))
    return lines


def _next_steps(facts: RunFacts) -> list[str]:
    lines = []
    if len(facts.instructions) > MAX_INSTRUCTIONS:
        lines.append("This step has long instructions. Before you begin, call mode(current).")
    elif facts.instructions:
        lines.append(f"Instructions for this step:\n{facts.instructions}\n")
    if facts.gates:
        lines.append(_clip(f"Gates on the way forward: {', '.join(facts.gates)}.", 250))
    if facts.subagent:
        lines.append("You are a subagent: do your part and report back. Your parent moves on.")
    elif facts.driven:
        lines.append("Do not set or clear the mode. End your turn when done: the gates run then.")
    else:
        if facts.moves:
            lines.append(_clip(f"Next, you may set: {', '.join(facts.moves)}.", 250))
        if facts.about_moves:
            lines.append(_clip(facts.about_moves, 300))
        if facts.finishes:
            lines.append("When all is done here, call mode(clear).")
    return lines


def _fitted(texts: dict[str, str], body: str, room: int, first: Sequence[str]) -> list[str]:
    """The texts and then the body, cut down to `room` characters.

    The body gets room first, then the texts named in `first`, then the other texts.
    """
    room -= 10  # blank lines between the parts
    if _size(body) + sum(_size(text) + 2 for text in texts.values()) <= room:
        return [*texts.values(), body]
    room -= 400  # the note on what was left out
    # A body that must be cut anyway leaves half of the room to the rest.
    share = room - _size(body) if _size(body) <= room else room // 2
    kept = set()
    for name in dict.fromkeys([*first, *texts]):
        if _size(texts[name]) + 2 <= share:
            kept.add(name)
            share -= _size(texts[name]) + 2
            room -= _size(texts[name]) + 2
    left_out = [name for name in texts if name not in kept]
    if _size(body) > room:
        start = _start(body, room)
        body = start.rpartition("\n")[0].rstrip() or start
        left_out.insert(0, BODY)
    note = _LOAD_THESE + ", ".join(left_out)
    parts = [text for name, text in texts.items() if name in kept]
    return [*parts, body, _clip(note, 390, "load") if left_out else ""]


def _clip(text: str, limit: int, operation: str = "current") -> str:
    if _size(text) <= limit:
        return text
    notice = f" ... (shortened: see mode({operation}))"
    return _start(text, limit - len(notice)) + notice


def _size(text: str) -> int:
    """The length as hosts count it, by which an emoji or a rare Chinese character is two."""
    return len(text.encode("utf-16-le", "replace")) // 2


def _start(text: str, size: int) -> str:
    return text.encode("utf-16-le", "replace")[: 2 * max(size, 0)].decode("utf-16-le", "ignore")


def _escaped(text: str) -> str:
    """Escape reminder tags, so that a task, finding or file cannot close or open a reminder."""
    return text.replace("</system-reminder", "&lt;/system-reminder").replace(
        "<system-reminder", "&lt;system-reminder"
    )


def _join(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
