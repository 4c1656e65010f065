"""Keeps the present built-in rules as a new edition. Run it after changing one of them."""

import sys
from pathlib import Path

import yaml

from orchestrator.definitions.identity.editions import FOLDER, editions
from orchestrator.definitions.identity.written import FileKind, rules_of
from orchestrator.definitions.load.discovery import BUILT_INS, definitions_in
from orchestrator.definitions.load.documents import read_yaml
from orchestrator.definitions.load.sources import Fragment, Source, split_frontmatter


def present_rules() -> dict[str, str]:
    """The files that an edition of the current built-ins would have: each text by its path."""
    files = {}
    kinds: tuple[FileKind, ...] = ("mode", "workflow")
    for kind in kinds:
        for path in definitions_in(BUILT_INS / f"{kind}s", f"{kind}s"):
            source = Source(path, path.name, path.name)
            fragment = split_frontmatter(source)[0] or Fragment(source, source.text)
            rules = rules_of(kind, read_yaml(fragment))
            text = yaml.safe_dump(rules, sort_keys=False, default_flow_style=None, width=96)
            files[f"{kind}s/{path.name}"] = f"---\n{text}---\n" if kind == "mode" else text
    return files


def stored_rules(edition: Path) -> dict[str, str]:
    return {path.relative_to(edition).as_posix(): path.read_text() for path in edition.glob("*/*")}


def main() -> str:
    newest, present = max(editions(), default=0), present_rules()
    if stored_rules(FOLDER / str(newest)) == present:
        return f"Edition {newest} already has the present rules."
    for name, text in present.items():
        path = FOLDER / str(newest + 1) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return f"Wrote edition {newest + 1}. Commit it with the change."


if __name__ == "__main__":
    sys.stdout.write(f"{main()}\n")
