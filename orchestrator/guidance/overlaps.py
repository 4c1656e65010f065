"""Tests the four ways in which a contribution can overlap the baseline and another mode.

Each case is set up on a copy of the snapshot. The test then checks what the agent could load and
what it would read.
"""

from __future__ import annotations

from orchestrator.guidance.compose import baseline, engaged
from orchestrator.guidance.mounts import mounted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.journal.snapshot import Snapshot

_OTHER = "another mode"
_PROBE = "\0the contribution's text\0"
# Each case gives: whether the baseline has the item, whether the next mode has it, and whether it
# must be mounted at each of `_MOMENTS`.
CASES = {
    "S1: in the baseline and the mode": (True, False, [True, True, True, True]),
    "S2: only in the mode": (False, False, [False, True, False, False]),
    "S3: in two modes": (False, True, [False, True, True, False]),
    "S4: in the baseline and two modes": (True, True, [True, True, True, True]),
}
_MOMENTS = ("before the mode", "in the mode", "after the switch", "after the modes end")


def faults(snapshot: Snapshot, mode: str, case: str) -> list[str]:
    """What goes wrong in one case, for each thing that the mode contributes."""
    in_baseline, in_other, expected = CASES[case]
    found = []
    for key in snapshot["modes"][mode]["mounts"]:
        staged = _staged(snapshot, mode, key, in_baseline, in_other)
        item = staged["library"][key]
        for moment, active, wanted in zip(
            _MOMENTS, (None, mode, _OTHER, None), expected, strict=True
        ):
            present = any(each is item for each in mounted(staged, active).values())
            text = engaged(staged, active) if active else baseline(staged)
            if present != wanted:
                found.append(f"'{item['name']}' is {'there' if present else 'missing'} {moment}")
            elif item["kind"] == "context" and text.count(_PROBE) != wanted:
                found.append(f"'{item['name']}' is injected {text.count(_PROBE)} times {moment}")
    return found


def _staged(snapshot: Snapshot, mode: str, key: str, in_baseline: bool, in_other: bool) -> Snapshot:
    """A copy of the snapshot for one case.

    Texts are emptied, so that an item can be absent only because it is not mounted, and never
    because it did not fit.
    """
    spec = snapshot["modes"][mode].copy()
    spec["body"] = ""
    other = spec.copy()
    other.update({"mounts": [key] * in_other, "preload": []})
    staged = snapshot.copy()
    staged["modes"] = {mode: spec, _OTHER: other}
    staged["config"] = snapshot["config"].copy()
    rest = [each for each in snapshot["config"]["mounts"] if each != key]
    staged["config"]["mounts"] = rest + [key] * in_baseline
    staged["library"] = {
        name: {**item, "text": _PROBE * (name == key), "variants": {}}
        for name, item in snapshot["library"].items()
    }
    return staged
