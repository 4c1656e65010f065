"""Modegate keeps a coding agent inside its mode, and lets it move on only after checks have run.

The names in `__all__` are the public API. They load on first use, as the hook imports this package.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.api import ModeResult, Orchestrator, Session
    from orchestrator.errors import BadInput, ModegateError, Refused, StoreError
    from orchestrator.policy.decide import Decision

__all__ = [
    "BadInput",
    "Decision",
    "ModeResult",
    "ModegateError",
    "Orchestrator",
    "Refused",
    "Session",
    "StoreError",
]

_MODULES = {
    "Decision": "policy.decide",
    "ModeResult": "api",
    "Orchestrator": "api",
    "Session": "api",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'orchestrator' has no attribute '{name}'")
    from importlib import import_module

    return getattr(import_module(f"orchestrator.{_MODULES.get(name, 'errors')}"), name)
