"""Finding and reading the files that a mode or the config's baseline contributes."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from orchestrator.definitions.compile.texts import Texts
from orchestrator.definitions.load.documents import Document, KeyPath, read_yaml
from orchestrator.definitions.load.models import Agent, Contributions
from orchestrator.definitions.load.sources import Location, Source, split_frontmatter
from orchestrator.definitions.problems import DefinitionError, Problem
from orchestrator.journal.snapshot import Item

MountKind = Literal["context", "skill", "agent"]

# The paths to try for a reference, which is either a path or a bare name.
_FORMS: dict[MountKind, tuple[str, ...]] = {
    "context": ("{}", "context/{}", "context/{}.md"),
    "skill": ("{}", "{}/SKILL.md", "skills/{}/SKILL.md", "skills/{}.md"),
    "agent": ("{}", "{}.md", "agents/{}.md"),
}


@dataclass(frozen=True)
class Mount:
    """One contribution. An agent that is defined inline has `inline` text and no `source`."""

    kind: MountKind
    name: str
    description: str
    location: Location
    source: Source | None
    inline: str = ""

    @property
    def key(self) -> str:
        origin = self.source or self.location.source
        return f"{self.kind}:{self.name}:{origin.label}"


class Library:
    def __init__(self, texts: Texts) -> None:
        self.texts = texts

    def mounts(
        self, given: Contributions, document: Document, path: KeyPath, problems: list[Problem]
    ) -> list[Mount]:
        found: list[Mount | None] = []
        for index, reference in enumerate(given.context):
            location = document.at(*path, "context", index)
            found.append(self.mount("context", reference, location, problems))
        for index, reference in enumerate(given.skills):
            found += self._skills(reference, document.at(*path, "skills", index), problems)
        for name, agent in given.agents.items():
            found.append(self._agent(name, agent, document.key_at(*path, "agents", name), problems))
        return list({mount.key: mount for mount in found if mount}.values())

    def mount(
        self, kind: MountKind, reference: str, location: Location, problems: list[Problem]
    ) -> Mount | None:
        path = self.texts.find(reference, location, problems, _FORMS[kind])
        if path is None:
            return None
        source = self.texts.discovery.source(path)
        metadata = _metadata(source)
        name = path.parent.name if path.name == "SKILL.md" else path.stem
        if kind == "skill":
            name = str(metadata.get("name") or name)
        description = " ".join(str(metadata.get("description") or "").split())
        return Mount(kind, name, description, location, source)

    def text(
        self, mount: Mount, mode: str | None, beside: list[Mount], problems: list[Problem]
    ) -> str:
        """A contribution's text in a mode. `beside` is everything that is mounted with it."""
        if mount.source is None:
            return mount.inline
        given = injected(beside) if mount.kind == "context" else ()
        return self.texts.read(mount.source, mode, problems, given)

    def items(self, mounted: dict[str | None, list[Mount]]) -> dict[str, Item]:
        """Build a snapshot's library from the mounts of each mode."""
        items: dict[str, Item] = {}
        for mode, mounts in mounted.items():
            for mount in mounts:
                if mount.key not in items:
                    items[mount.key] = Item(
                        kind=mount.kind,
                        name=mount.name,
                        description=mount.description,
                        text=self.text(mount, None, mounts, []),
                        variants={},
                    )
                text = self.text(mount, mode, mounts, [])
                if mode and text != items[mount.key]["text"]:
                    items[mount.key]["variants"][mode] = text
        return items

    def _skills(
        self, reference: str, location: Location, problems: list[Problem]
    ) -> list[Mount | None]:
        """The skill that a reference names, or every skill in the folder that it names."""
        names = self.texts.discovery.skills_in(reference)
        references = [f"{reference.rstrip('/')}/{name}" for name in names] or [reference]
        return [self.mount("skill", each, location, problems) for each in references]

    def _agent(self, key: str, agent: Agent, location: Location, problems: list[Problem]) -> Mount:
        """An agent is mounted even if its brief is missing, since the host may know it by name."""
        name = PurePosixPath(key.rpartition(":")[2]).name.removesuffix(".md")
        reference = agent.source or (f"@{key.lstrip('@')}" if ":" in key else key)
        defined_inline = not agent.source and (agent.instruction or agent.description)
        found = None if defined_inline else self.mount("agent", reference, location, problems)
        description = " ".join(agent.description.split()) or (found.description if found else "")
        inline = agent.instruction.strip() or description
        return Mount("agent", name, description, location, found.source if found else None, inline)


def injected(mounts: list[Mount]) -> set[Path]:
    """The files that reach the agent as context."""
    return {mount.source.path for mount in mounts if mount.source and mount.kind == "context"}


def _metadata(source: Source) -> dict[str, Any]:
    """A file's frontmatter, for its name and description.

    Other tools define the format of these files, so errors in it are not reported.
    """
    try:
        frontmatter = split_frontmatter(source)[0]
        data = read_yaml(frontmatter).data if frontmatter else None
    except DefinitionError:
        return {}
    if not isinstance(data, dict):
        return {}
    return data["meta"] if isinstance(data.get("meta"), dict) else data
