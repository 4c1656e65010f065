"""A run in a few lines, for the top of its page, of `show` and of `report`."""

from collections.abc import Iterator

from orchestrator.audit.reading.observed import WOULD
from orchestrator.audit.reading.overview import RunOverview
from orchestrator.audit.text import to_the_minute
from orchestrator.engine.run.spending import Usage
from orchestrator.gates.wording import counted, few
from orchestrator.journal import events


def summary_of(overview: RunOverview) -> list[tuple[str, list[str]]]:
    """Each label with its lines. Those that a lead always asks about are there even if empty."""
    gates = [gate for step in overview.steps for gate in step.gates]
    stale = dict.fromkeys(gate.gate for gate in gates if gate.stale)
    rows = {
        "Waiting": list(_waiting(overview)),
        "Proved": list(_proved(overview)) or ["Nothing."],
        "Stale": [f"{', '.join(stale)}: passed before the run went back"] if stale else [],
        "Failing": [f"{g.gate}: {g.summary}" for g in gates if g.status in ("failed", "error")],
        "Refused": [", ".join(_refused(overview)) or "Nothing."],
        "Observed": list(_observed(overview)),
        "Waived": [f"{g.gate}, {g.summary}" for g in gates if g.status == "waived"],
        "Skipped": [f"{g.gate}: {g.summary}" for g in gates if g.status == "skipped" or g.idle],
        "Excused": [
            f"{gate.gate}, as failing before the run: {', '.join(few(gate.excused))}"
            for gate in gates
            if gate.excused and not gate.stale
        ],
        "Approved": list(_approved(overview)) or ["By nobody."],
        "Cost": [Usage.from_json(overview.usage).sentence()] if overview.usage else [],
    }
    return [(label, list(dict.fromkeys(lines))) for label, lines in rows.items() if lines]


def _waiting(overview: RunOverview) -> Iterator[str]:
    for request in overview.requests:
        if not request["blocking"] or overview.run.closed:
            continue
        if (signers := request.get("signed_by")) is None:
            yield str(request["title"])
        else:
            names = f": {', '.join(map(str, signers))}" if signers else ""
            yield f"{request['title']} ({len(signers)} of {request['count'] or 1} signed{names})"


def _proved(overview: RunOverview) -> Iterator[str]:
    by_tree: dict[str, dict[str, None]] = {}
    for step in overview.steps:
        for gate in step.gates:
            # A seal's gate only finds the key, and the run may yet end with no seal.
            is_a_promise = gate.kind == "seal" and not overview.seal
            if gate.status == "passed" and not (gate.stale or gate.idle or is_a_promise):
                by_tree.setdefault(gate.tree, {})[gate.gate] = None
    for tree, names in reversed(by_tree.items()):
        where = f", on tree {tree[:12]}" if tree else ""
        if tree and overview.change.tree:
            is_last = tree == overview.change.tree
            where += " (the files listed)" if is_last else " (the files at another time)"
        yield ", ".join(names) + where


def _refused(overview: RunOverview) -> Iterator[str]:
    rejected = sum(entry.type == events.ApprovalRejected.TYPE for entry in overview.decisions)
    for number, noun, verb in (
        (overview.run.denials, "call", "denied"),
        (overview.refused_moves, "move", "refused"),
        (rejected, "request", "rejected"),
    ):
        if number:
            yield f"{counted(number, noun)} {verb}"


def _observed(overview: RunOverview) -> Iterator[str]:
    for row in overview.would_have_stopped:
        verb, what = WOULD.get(row["would"], "stopped"), counted(row["times"], row["what"])
        yield f"`{row['rule']}` in {row['mode']} mode would have {verb} {what}"
    if overview.run.observed and not overview.would_have_stopped:
        yield "No rule would have stopped anything."


def _approved(overview: RunOverview) -> Iterator[str]:
    for entry in overview.decisions:
        if entry.type == events.ApprovalGranted.TYPE:
            title = entry.title.removeprefix("Granted: ")
            by = "" if entry.signers else f", by {entry.by}"  # the title names signers
            yield f"{title}{by}, {to_the_minute(entry.time)} UTC"
    for review in overview.reviews:
        if review["verdict"] == "approve" and not review["stale"]:
            yield f"The review, by {review['by']}"
