"""Programs are written against what surface.txt lists, so a line there is never changed or removed.

Whatever the code adds must be listed too, so that nothing becomes public by accident.
"""

import dataclasses
import inspect
import itertools
from pathlib import Path

import orchestrator
from orchestrator.cli.commands import COMMANDS
from orchestrator.cli.main import command
from orchestrator.engine.tool.operations import OPERATIONS
from orchestrator.gates import protocol

GATE_PROTOCOL = (
    "ArtifactRefused",
    "CannotCheck",
    "Context",
    "Gate",
    "Options",
    "Reply",
    "Request",
    "Result",
)


def parameters(prefix, function):
    yield f"{prefix}()"
    for place, each in enumerate(list(inspect.signature(function).parameters.values())[1:]):
        where = f"{place} " if each.kind == each.POSITIONAL_OR_KEYWORD else ""
        yield f"{prefix}({where}{each.replace(annotation=each.empty)})"


def members(cls):
    name = cls.__name__
    yield f"{name}: {cls.__base__.__name__}"
    if dataclasses.is_dataclass(cls):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(cls))
        if cls is protocol.Context:
            yield from parameters(f"{name}.ask", cls.ask)
    elif not issubclass(cls, Exception | protocol.Options):
        for key, value in vars(cls).items():
            if key == "__init__" and cls is orchestrator.Orchestrator:
                yield from parameters(name, value)
            elif inspect.isfunction(value) and not key.startswith("_"):
                yield from parameters(f"{name}.{key}", value)
            elif not key.startswith("_"):
                yield f"{name}.{key}"


def surface():
    for name in orchestrator.__all__:
        yield from members(getattr(orchestrator, name))
    for name in GATE_PROTOCOL:
        yield from members(getattr(protocol, name))
    yield from (f"mode({operation})" for operation in OPERATIONS)
    for name in COMMANDS:
        yield f"modegate {name}"
        places = itertools.count(1)
        for each in command(name).params:
            flags = [flag for flag in (*each.opts, *each.secondary_opts) if flag.startswith("-")]
            value = "" if getattr(each, "is_flag", False) else " VALUE"
            words = [flag + value for flag in flags] or [f"ARGUMENT{next(places)}"]
            yield from (f"modegate {name} {word}{' (required)' * each.required}" for word in words)


def test_the_public_surface_is_the_one_that_is_listed():
    assert set(surface()) == set(Path(__file__).with_name("surface.txt").read_text().splitlines())
