"""Amplifier, which loads this package into its own process as the module `hooks-modegate`."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from orchestrator.hosts.protocol import Traits

__amplifier_module_type__ = "hook"

TRAITS = Traits(in_process=True)


async def mount(
    coordinator: Any, config: Mapping[str, Any] | None = None
) -> Callable[[], Awaitable[None]]:
    """Amplifier's entry point, called once for each session."""
    # Imported here, because the registry also loads this file where Amplifier is not installed.
    from orchestrator.hosts.amplifier.adapter import govern

    return await govern(coordinator)
