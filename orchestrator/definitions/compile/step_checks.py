"""The slips in a step's keys, schemas, expressions and templates."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from orchestrator.definitions.compile import step_text
from orchestrator.definitions.compile.gates import Kinds
from orchestrator.definitions.compile.patterns import WrittenPattern
from orchestrator.definitions.compile.step_orders import Ancestry
from orchestrator.definitions.compile.workflows import LoadedWorkflow
from orchestrator.definitions.language import schemas
from orchestrator.definitions.language.evaluation import MAX_ITEMS
from orchestrator.definitions.language.inference import ANY, TEXT, Fault, Inference, Output
from orchestrator.definitions.language.schemas import Type
from orchestrator.definitions.language.syntax import (
    BadSyntax,
    is_constant,
    listed_length,
    parse_expression,
    parse_template,
)
from orchestrator.definitions.language.values import misfits
from orchestrator.definitions.load.documents import KeyPath
from orchestrator.definitions.load.sources import Location
from orchestrator.definitions.problems import Problem, hint, route
from orchestrator.journal.snapshot import Schema, StepSpec

_FOR_AGENTS = (
    *("mode", "gates", "skip", "prompt", "agent", "model", "attempts", "each_unit", "on_reject"),
    *("parallel", "max_cost", "max_tokens"),
)
_NUMBER = re.compile(r"[-+]?\.?\d[\w.:+-]*")
_TAG = re.compile(r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.DOTALL)
# Other tools' templates, as in `docker inspect -f '{{.Id}}'`, have a dot that starts a word.
_OURS = re.compile(r"\{\{-?\s*(?!\.|\w+\s+\.|end\b|else\b)[\w\"'(\[]|\{%-?\s*(if|for|raw|set)\b")


class StepChecks:
    """Checks a workflow whose steps form a DAG, and notes whose output decides each step."""

    def __init__(self, workflow: LoadedWorkflow, kinds: Kinds, root: Path) -> None:
        self.workflow, self.kinds, self.root = workflow, kinds, root
        self.document, self.steps = workflow.document, workflow.spec["steps"]
        self.problems: list[Problem] = []
        self.deciders: dict[str, list[str]] = {}  # the steps that a `when` or `foreach` reads
        self.sources: dict[str, list[str]] = {}  # all the steps that a step reads
        inputs = workflow.spec.get("inputs", {})
        self.inputs = {name: self._input(name, schema) for name, schema in inputs.items()}
        # An input that the model refused has been reported already.
        written = self.document.data.get("inputs")
        self.inputs = dict.fromkeys(written if isinstance(written, dict) else (), ANY) | self.inputs
        self.outputs = {name: self._output(name, step) for name, step in self.steps.items()}
        delivering = {name for name, output in self.outputs.items() if output is not None}
        for name, step in self.steps.items():
            self.problems += self._misplaced_keys(name, step)
            self.problems += self._changed_numbers(name)
            for slip in step_text.slips(step, self.inputs, delivering):
                path = ("steps", name, *slip.keys)
                location = self._locate(path, slip.text, slip.offset, slip.near)
                self.problems.append(location.problem(slip.rule, slip.message))
            self._expressions(name, step)

    @cached_property
    def ancestry(self) -> Ancestry:
        return Ancestry(self.workflow.spec)

    def _schema(self, schema: Schema, *path: str) -> Type | None:
        slips = schemas.slips(schema)
        for keys, message in slips:
            self.problems.append(self.document.key_at(*path, *keys).problem("bad-schema", message))
        return None if slips else Type(schema)

    def _input(self, name: str, schema: Schema) -> Type:
        sound = self._schema(schema, "inputs", name)
        for fault in misfits(schema, schema["default"]) if sound and "default" in schema else ():
            location = self.document.at("inputs", name, "default")
            self.problems.append(location.problem("wrong-type", f"the default is unfit: {fault}"))
        return sound or ANY

    def _output(self, name: str, step: StepSpec) -> Type | None:
        if "output" in step:
            each = self._schema(step["output"], "steps", name, "output") or ANY
        elif (self.document.data["steps"][name] or {}).get("output") is not None:
            each = ANY  # the model has refused it already
        elif step["mode"]:
            return None
        else:
            each = TEXT
        return each.listed() if "foreach" in step else each

    def _misplaced_keys(self, name: str, step: StepSpec) -> Iterator[Problem]:
        written = self.workflow.model.steps[name].model_fields_set
        key_at = partial(self.document.key_at, "steps", name)
        if not step["mode"]:
            for key in (key for key in _FOR_AGENTS if key in written):
                fix = "move it to a step with a mode, or remove it"
                message = f"a step with 'run' has no agent, so it takes no '{key}'; {fix}"
                yield key_at(key).problem("invalid-value", message)
            if "run" in written and "run" not in step:
                yield key_at("run").problem("invalid-value", "'run' has no command; write one")
        elif "env" in written:
            message = "'env' is for a step with 'run'; give an agent its values in 'prompt'"
            yield key_at("env").problem("invalid-value", message)
        if found := _OURS.search(step.get("run", "")):
            fix = 'put the template under \'env\', as NAME: "{{ ... }}", and write "$NAME" here'
            location = self._locate(("steps", name, "run"), step["run"], found.start(), "{")
            yield location.problem("template-in-run", f"a value must not become shell text; {fix}")
        if step["each_unit"] and "foreach" in step:
            message = "a step has one loop; keep either 'foreach' or 'each_unit'"
            yield key_at("foreach").problem("invalid-value", message)
        if step.get("parallel") and step["mode"] and (why := self._one_by_one(name, step)):
            yield key_at("parallel").problem("ignored-key", why)
        asks = any(self.kinds[g["kind"]].needs_person and not g["skip"] for g in step["gates"])
        if "on_reject" in step and step["mode"] and not asks:
            message = "nobody can reject this step; add 'approval' to its gates"
            yield key_at("on_reject").problem("ignored-key", message)

    def _changed_numbers(self, name: str) -> Iterator[Problem]:
        """Such as the version 3.10, which would reach a command as 3.1."""
        written = self.document.data["steps"][name] or {}
        env, items = written.get("env"), written.get("foreach")
        values = [(("env", k), v) for k, v in env.items()] if isinstance(env, dict) else []
        values += [(("foreach", k), v) for k, v in enumerate(items)] if type(items) is list else []
        for keys, value in values:
            if type(value) in (int, float):
                at = self.document.at("steps", name, *keys)
                word = _NUMBER.match(at.source.lines[at.line - 1], at.column - 1)
                if word and word[0] != str(value):
                    message = f"YAML reads {word[0]} as {value}; put it in quotes to keep it"
                    yield at.problem("literal-text", message)

    def _one_by_one(self, name: str, step: StepSpec) -> str | None:
        if not step["each_unit"]:
            return "'parallel' builds a plan's units at once; add 'each_unit: true'"
        for group in self.workflow.spec.get("unit_groups", ()):
            if name in group:
                return (
                    f"{route(group)} take each unit together, so the units go one by one; to build "
                    "them at once, remove 'each_unit' from the other steps"
                )
        return None

    def _expressions(self, name: str, step: StepSpec) -> None:
        self.sources[name] = []
        item = ANY if ("steps", name, "foreach") in self.document.values else None

        def listing(found: Inference, text: str) -> None:
            nonlocal item
            item = found.elements(parse_expression(text))
            if (listed_length(text) or 0) > MAX_ITEMS:
                found.faults.append(Fault("too-large", f"over the limit of {MAX_ITEMS:,} items"))

        if "when" in step:
            self._infer(name, ("when",), step["when"], None, _condition)
        if "foreach" in step:
            self._infer(name, ("foreach",), step["foreach"], None, listing)
        self.deciders[name] = list(self.sources[name])
        if "prompt" in step:
            self._infer(name, ("prompt",), step["prompt"], item, _template)
        for variable, template in step.get("env", {}).items():
            self._infer(name, ("env", variable), template, item, _template)

    def _infer(
        self,
        name: str,
        keys: KeyPath,
        text: str,
        item: Type | None,
        read: Callable[[Inference, str], None],
    ) -> None:
        path = ("steps", name, *keys)
        found = Inference(self.inputs, partial(self._read_by, name), item)
        try:
            read(found, text)
        except BadSyntax as error:
            found.faults.append(Fault("bad-expression", str(error), error.line, error.near))
        self.sources[name] += found.steps
        for fault in found.faults:
            offset, near = _offset(text, fault, in_tags=read is _template)
            location = self._locate(path, text, offset, near)
            self.problems.append(location.problem(fault.rule, fault.message))
        for pattern in found.patterns:
            location = self._locate(path, text, max(text.find(pattern), 0), pattern)
            written = WrittenPattern(pattern, "condition", location)
            self.problems += written.problems(self.root)
            self.workflow.patterns.append(written)

    def _read_by(self, reader: str, name: str) -> Output:
        if name not in self.steps:
            message = f"there is no step '{name}'{hint(name, self.steps)}"
            return Output(
                fault=None if name in self.document.data["steps"] else ("unknown-step", message)
            )
        if not self.ancestry.precedes(name, reader):
            circular = name == reader or self.ancestry.precedes(reader, name)
            fix = "read only earlier steps" if circular else f"add '{name}' to its 'needs'"
            message = f"step '{reader}' can start before '{name}' has finished; {fix}"
            return Output(fault=("not-an-ancestor", message))
        if (output := self.outputs[name]) is None:
            fix = "give it one, such as output: {type: string}"
            return Output(fault=("unknown-name", f"step '{name}' has no 'output'; {fix}"))
        return Output(output, skippable=self._can_run_without(reader, name))

    def _can_run_without(self, reader: str, name: str) -> bool:
        """The same `when` ties two steps only if its value cannot change between them.

        The change can. So can an output, by rework, and a step with an objection then still runs.
        """
        when = self.steps[name].get("when")
        try:
            return bool(when and not (when == self.steps[reader].get("when") and is_constant(when)))
        except BadSyntax:
            return True

    def _locate(self, path: KeyPath, text: str, offset: int, near: str) -> Location:
        """Where `near`, at `offset` in the value, stands in the file, whatever YAML's layout."""
        start = self.document.at(*path)
        earlier, lines = text.count(near, 0, offset), start.source.lines
        # However it is folded, a value has no more lines than words and line breaks.
        last = min(start.line + len(text.split()) + text.count("\n"), len(lines))
        for number in range(start.line, last + 1) if near else ():
            line, column = lines[number - 1], start.column - 1 if number == start.line else 0
            while column := line.find(near, column) + 1:
                if not earlier:
                    return Location(start.source, number, column)
                earlier -= 1
        return start


def _condition(found: Inference, text: str) -> None:
    found.condition(parse_expression(text))


def _template(found: Inference, text: str) -> None:
    found.template(parse_template(text))


def _offset(text: str, fault: Fault, *, in_tags: bool) -> tuple[int, str]:
    """Where a fault is in an expression or a template, and the text that starts there."""
    line = sum(len(each) + 1 for each in text.split("\n")[: fault.line - 1])
    spans = [match.span() for match in _TAG.finditer(text)] if in_tags else [(0, len(text))]
    spans = [(max(start, line), end) for start, end in spans if end > line]
    whole_word = re.compile(
        re.escape(fault.near) + (r"(?!\w)" if fault.near[-1:].isalnum() else "")
    )
    matches = (match for span in spans if fault.near for match in whole_word.finditer(text, *span))
    if found := list(islice(matches, fault.earlier + 1)):
        return found[-1].start(), fault.near
    return (spans[0][0], text[spans[0][0]]) if in_tags and spans else (0, "")
