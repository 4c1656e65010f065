"""What the bundles give a project, and the names that two of them both define."""

from collections.abc import Iterator
from typing import Any

from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.load.pins import without_logins
from orchestrator.definitions.load.sources import Source
from orchestrator.definitions.problems import Problem


def in_use(catalog: Catalog) -> dict[str, dict[str, Any]]:
    """Each pinned bundle, with the modes and workflows that it has."""
    files = {kind: catalog.discovery.files(kind) for kind in ("modes", "workflows")}
    return {
        name: {"git": without_logins(pin.git), "rev": pin.rev}
        | {kind: [s.path.stem for s in each if s.bundle == name] for kind, each in files.items()}
        for name, pin in catalog.settings.pins.items()
    }


def clashes(catalog: Catalog) -> Iterator[Problem]:
    """One that hides the other's file. To extend it, or to be hidden by the project's, is fine."""
    for kind, load in (("mode", catalog.load_mode), ("workflow", catalog.load_workflow)):
        by_name: dict[str, list[Source]] = {}
        for source in catalog.discovery.files(f"{kind}s"):
            by_name.setdefault(source.path.stem, []).append(source)
        for name, sources in by_name.items():
            if len({source.bundle for source in sources} - {None}) < 2:
                continue
            loaded = load(sources[0])[0]
            read = {sources[0], *(loaded.document.bases if loaded else ())}
            used = [source for source in sources if source in read][-1]
            later = sources[sources.index(used) + 1 :]
            hidden = next((s for s in later if s.bundle not in (None, used.bundle)), None)
            if used.bundle and hidden and hidden.bundle:
                message = (
                    f"bundles {used.bundle} and {hidden.bundle} both have the {kind} '{name}', and "
                    f"{hidden.label} is not used; rename one, or have the first say "
                    f"'extends: {name}'"
                )
                location = catalog.settings.document.key_at("bundles", hidden.bundle)
                yield location.problem("bundle-clash", message)
