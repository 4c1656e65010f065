"""`mode(submit, name="output")`: the value that a step hands to later steps."""

import json
from contextlib import suppress
from typing import Any

from orchestrator.definitions.language.values import misfits
from orchestrator.gates.protocol import ArtifactRefused
from orchestrator.journal.masking import mask_all
from orchestrator.journal.snapshot import Schema


def fitted(schema: Schema, artifact: Any) -> Any:
    """The masked value. It may come as itself, as a string of JSON, or as {"value": ...}.

    The last is how a host passes what is not an object, as the tool's `artifact` has to be one.
    """
    if artifact is None:
        raise ArtifactRefused(['there is no "artifact"; give the value there'])
    forms = [artifact]
    if isinstance(artifact, str):
        with suppress(ValueError, RecursionError):
            forms.append(json.loads(artifact))
    if isinstance(forms[-1], dict) and list(forms[-1]) == ["value"]:
        is_object = schema.get("type") == "object" or "properties" in schema
        forms = [*forms, forms[-1]["value"]] if is_object else [forms[-1]["value"]]
    problems = [misfits(schema, form) for form in forms]
    if all(problems):
        raise ArtifactRefused(problems[-1])
    return mask_all(json.loads(json.dumps(forms[problems.index([])])))
