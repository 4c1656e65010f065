"""JSON Schemas, for completion and checking in an editor."""

from typing import Any

from pydantic import BaseModel

from orchestrator.definitions.compile.gates import Kinds
from orchestrator.definitions.load.models import Workflow


def json_schema(model: type[BaseModel], kinds: Kinds) -> dict[str, Any]:
    """The model's schema, in which a gate also offers the options of every kind."""
    schema = model.model_json_schema()
    shared = schema.get("$defs", {})
    forms_of_a_gate = ("GateEntry", "ConfigGate", "ListedGate")
    for gate in (shared[name] for name in forms_of_a_gate if name in shared):
        gate["properties"]["uses"]["examples"] = sorted(kinds)
        forms: dict[str, list[Any]] = {}
        for kind in sorted(kinds):
            options = kinds[kind].options_model.model_json_schema()
            shared.update(options.get("$defs", {}))
            for key, form in options["properties"].items():
                if form not in forms.setdefault(key, []):
                    forms[key].append(form)
        gate["properties"] |= {key: {"anyOf": choices} for key, choices in forms.items()}
        gate["additionalProperties"] = False
    if model is Workflow:  # the model sees a file only once it has been laid over its base
        schema["anyOf"] = [{"required": schema.pop("required")}, {"required": ["extends"]}]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
