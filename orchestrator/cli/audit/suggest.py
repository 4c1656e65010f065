"""`modegate suggest`: the lines that would have removed the most prompts."""

import os
from pathlib import Path
from typing import Any

from orchestrator.audit.reading.stores import open_records
from orchestrator.audit.suggestions import CONFIG, Suggestions
from orchestrator.cli.audit.reading import Since
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say, table
from orchestrator.journal.filters import Filter
from orchestrator.worktree.roots import find_root


def suggest(since: Since = None, as_json: Json = False) -> None:
    """Print the few lines that would have removed most of this project's prompts.

    Each comes with its count and with what it would newly allow. No file is changed.
    """
    root = find_root(os.getcwd())
    suggestions = Suggestions(Path(root))
    with open_records() as records:
        for listed in records.runs(Filter(root, since=since)):
            suggestions.add(records.events(listed.id))
    result = suggestions.to_json()
    print_json(result) if as_json else _show(result)


def _show(result: dict[str, Any]) -> None:
    prompts, removed = result["prompts"], result["removed"]
    if result["observed"]:
        say("In observed runs, these rules would have stopped a call or a move:", bold=True)
        table(list(result["observed"][0]), (list(row.values()) for row in result["observed"]))
        say()
    if not prompts:
        say("No call in this project's record was put to a person, so there is nothing to suggest.")
        return
    if removed:
        say(f"These lines would have removed {removed} of {prompts} prompts.", bold=True)
    else:
        say(f"Prompts in the record: {prompts}. No narrow line would remove any that remain.")
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for each in result["suggestions"]:
        groups.setdefault((each["file"], each["key"]), []).append(each)
    for (file, key), group in groups.items():
        say(f"\n# In {file}")
        if file == CONFIG:
            say(f"{key}:")
        else:
            say(f"---\nmode:\n  extends: {Path(file).stem}\n  tools:\n    safe:")
        indent = "  " if file == CONFIG else "      "
        for each in group:
            notes = [f"Removes {each['prompts']}, such as: {each['example']}"]
            notes += [f"Newly allows {each['allows']}"]
            notes += [f"Would have allowed this refused call: {c}" for c in each["also_allows"][:3]]
            for note in notes:
                say(f"{indent}# {' '.join(note.split())}")
            say(indent + each["line"])
        if file != CONFIG:
            say("---")
    say("\nNothing was changed. Within one run, `modegate approve --for-run` spares repeats.")
