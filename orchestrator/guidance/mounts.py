"""Which context files, skills and agent briefs are mounted (available) in a mode.

The answer depends only on the config's baseline and the active mode. No reference counts are kept,
so a change of mode can neither leave an item behind nor drop one that is still needed.
"""

from __future__ import annotations

from orchestrator.errors import Refused
from orchestrator.policy.delegation import short_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.journal.snapshot import Item, Snapshot

# The name that loads a mode's own body, in case the body did not fit in the reminder.
BODY = "guidance"


def mounted(snapshot: Snapshot, mode: str | None) -> dict[str, Item]:
    """The baseline's items and then the mode's, without repeats, keyed by the name to load."""
    own = snapshot["modes"][mode]["mounts"] if mode else []
    items: dict[str, Item] = {}
    for key in dict.fromkeys([*snapshot["config"]["mounts"], *own]):
        item = snapshot["library"][key]
        holder = items.get(item["name"])
        if holder is None and item["name"] != BODY:
            items[item["name"]] = item
        elif holder is None or holder["kind"] != item["kind"] or item["kind"] == "context":
            items[key] = item
        # Otherwise two agents or two skills share a name, and the first (the baseline's) is kept.
    return items


def text_of(item: Item, mode: str | None) -> str:
    """The item's text in a mode, which regions and overlays may have changed."""
    return item["variants"].get(mode or "", item["text"])


def load(snapshot: Snapshot, mode: str | None, name: str) -> str:
    """The text of a mounted item, asked for by name, path or mention."""
    if mode and name == BODY:
        return snapshot["modes"][mode]["body"]
    items = mounted(snapshot, mode)
    item = items.get(name) or items.get(short_name(name))
    if item is not None:
        return text_of(item, mode)
    where = f"in mode '{mode}'" if mode else "with no mode active"
    names = [BODY, *items] if mode else list(items)
    raise Refused(f"'{name}' is not available {where}. Available: {', '.join(names) or 'nothing'}.")
