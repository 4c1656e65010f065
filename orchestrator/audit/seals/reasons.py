"""Says why each file of a range is uncovered, and what to do about it."""

import re
import shlex
from collections.abc import Iterator, Mapping

from orchestrator.audit.seals.finding import Found, Seal
from orchestrator.audit.seals.matching import Matching
from orchestrator.gates.wording import few
from orchestrator.worktree import seal_files
from orchestrator.worktree.ranges import Range, is_shallow

_RULES = re.compile(r"\.(modegate|amplifier)/(config\.yaml|modes/|workflows/)")


def reasons(matching: Matching, found: Found, refusals: Mapping[Seal, list[str]]) -> dict[str, str]:
    """Each later rule here is more telling than those before it, and replaces them."""
    why = dict.fromkeys(matching.uncovered, "No seal names it.")
    if found.untrusted:
        why = dict.fromkeys(why, "No trusted seal names it.")
    for seal in found.seals:
        run = seal.sealed.run
        why |= dict.fromkeys(seal.sealed.dirty, f"It was edited before run {run} began.")
    for seal in found.seals:
        run = seal.sealed.run
        if refusals[seal]:
            paths = seal.sealed.changes if seal.patch is None else seal.patch
            why |= dict.fromkeys(paths, f"The seal of run {run} names it, and does not count.")
        else:
            why |= dict.fromkeys(seal.patch or (), f"It is not as run {run} left it.")
    for each in reversed(matching.matches):
        run = each.seal.sealed.run
        why |= dict.fromkeys(
            each.before, f"Besides the work of run {run}, it has an unsealed edit."
        )
    for each in matching.matches:
        why |= dict.fromkeys(each.altered, f"It is not as run {each.seal.sealed.run} left it.")
    lacking = "This clone lacks the content that would show whether a seal covers it."
    why |= dict.fromkeys(matching.unprovable, lacking)
    return {path: why[path] for path in matching.uncovered}


def advice(history: Range, base: str, matching: Matching, workflow: str, said_more: bool) -> str:
    """`said_more` is whether another problem comes before this one."""
    sentences = [*_easier_ways(history, matching)]
    command = shlex.join(["modegate", "start", workflow, "--base", base])
    have = (
        "Otherwise have" if sentences else "If the above is not why, have" if said_more else "Have"
    )
    sentences.append(f"{have} the whole change judged with `{command}`, and commit its seal.")
    if any(_RULES.match(path) for path in matching.uncovered):
        sentences.append(f"Its rules must be those of {base}, so have new rules merged first.")
    return " ".join(sentences)


def _easier_ways(history: Range, matching: Matching) -> Iterator[str]:
    if history.git.commit() == history.head:
        on_disk = seal_files.on_disk(history.git.root)
        if forgotten := [path for path in on_disk if path not in history.last]:
            yield f"Commit {', '.join(few(forgotten))}, and verify again."
    if matching.unprovable:
        fetch = "the branch as it was before a squash or an amend"
        if is_shallow(history.git):
            fetch = "the rest of the history with `git fetch --unshallow`"
        yield f"For the content that this clone lacks, fetch {fetch}, and check out any submodule."
