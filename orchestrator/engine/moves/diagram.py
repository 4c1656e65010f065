"""The table of moves in docs/architecture.md: `python -m orchestrator.engine.moves.diagram`."""

from orchestrator.engine.run import move_table
from orchestrator.engine.run.move_table import Row


def diagram() -> str:
    """Draw the moves in Mermaid. Rows that differ only in who makes them share an arrow."""
    rows = move_table.TABLE
    sorts = dict.fromkeys(sort for row in rows for sort in (row.source, row.target))
    ids = {sort: sort.replace(" ", "_") for sort in sorts}
    states = [f'    state "{sort}" as {ids[sort]}' for sort in sorts]
    kinds: dict[tuple[str, str], dict[str, None]] = {}
    for row in rows:
        kinds.setdefault((ids[row.source], ids[row.target]), {})[row.kind] = None
    arrows = [f"    {a} --> {b}: {', '.join(names)}" for (a, b), names in kinds.items()]
    return "\n".join(["stateDiagram-v2", *states, *arrows])


def table() -> str:
    heading = ("move", "from", "to", "by", "if", "gates", "effects")
    lines = [heading, ("---",) * len(heading), *map(_cells, move_table.TABLE)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cells(row: Row) -> tuple[str, ...]:
    conditions = [condition.__name__.replace("_", " ") for condition in row.conditions]
    return (
        row.kind,
        row.source,
        row.target,
        f"{' or '.join(row.who)}: `{row.verb}`",
        "; ".join(["edge"] * row.edge + conditions + ["consent"] * row.consent),
        row.gates or "",
        "; ".join(row.effects),
    )


if __name__ == "__main__":
    print(f"```mermaid\n{diagram()}\n```\n\n{table()}")
