"""Finding the wrong names and types in an expression or a template, before any run."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from jinja2 import nodes

from orchestrator.definitions.language.schemas import Type
from orchestrator.definitions.language.syntax import FUNCTIONS
from orchestrator.definitions.problems import hint

Path = tuple[Any, ...]  # a name, then keys

ANY = Type()
TEXT, NUMBER, BOOLEAN = (Type({"type": name}) for name in ("string", "number", "boolean"))
_FILES = Type({"type": "array", "items": {"type": "string"}})
_LITERAL = "x-literal"  # marks the elements of a list that the author wrote out
_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">="}


def record(**fields: Any) -> Type:
    return Type({"properties": fields, "required": list(fields), "additionalProperties": False})


_CHANGE = record(files=_FILES.schema, lines=NUMBER.schema, docs_only=BOOLEAN.schema)
_LOOP = record(index=NUMBER.schema, first=BOOLEAN.schema, last=BOOLEAN.schema)


class Fault(NamedTuple):
    """`near` is the text to point at, on line `line` of the expression or template."""

    rule: str
    message: str
    line: int = 1
    near: str = ""
    earlier: int = 0  # how often that text has stood on the line before


class Output(NamedTuple):
    """What reading a step gives. `fault` is a rule and a message, if it cannot be read."""

    type: Type = ANY
    skippable: bool = False
    fault: tuple[str, str] | None = None


@dataclass(frozen=True)
class _Context:
    names: Mapping[str, Type]
    present: frozenset[Path] = frozenset()  # what an `if` or an `and` has shown to be there
    defaulted: bool = False


class Inference:
    """One expression's or template's faults, the steps that it reads, and its path patterns."""

    def __init__(
        self, inputs: Mapping[str, Type], output_of: Callable[[str], Output], item: Type | None
    ) -> None:
        self.inputs, self.output_of = inputs, output_of
        self.context = _Context({"item": item} if item else {})
        self.faults: list[Fault] = []
        self.steps: list[str] = []
        self.patterns: list[str] = []
        self._reads: Counter[tuple[int, Path]] = Counter()

    def condition(self, node: nodes.Expr) -> None:
        self._truth(node, self.context, strict=True)

    def elements(self, node: nodes.Expr) -> Type:
        return self._elements(node, self.context)

    def template(self, node: nodes.Template) -> None:
        self._body(node.body, self.context)

    def _body(self, body: list[nodes.Node], context: _Context) -> None:
        for node in body:
            match node:
                case nodes.Output():
                    for part in node.nodes:
                        self._type(part, context)
                case nodes.If():
                    self._truth(node.test, context, strict=False)
                    self._body(node.body, _given(node.test, context))
                    self._body([*node.elif_, *node.else_], context)
                case nodes.For(target=nodes.Name(name=name)):
                    names = {**context.names, name: self._elements(node.iter, context)}
                    present = frozenset(path for path in context.present if path[0] != name)
                    inner = _Context(names | {"loop": _LOOP}, present)
                    if node.test:
                        self._truth(node.test, inner, strict=False)
                    self._body(node.body, _given(node.test, inner))
                    self._body(node.else_, context)

    def _elements(self, node: nodes.Node, context: _Context) -> Type:
        found = self._type(node, context)
        if not found.is_one_of("array"):
            self._wrong_type(node, f"a loop takes a list, and {_shown(node)} is {found}")
        return found.element()

    def _truth(self, node: nodes.Node, context: _Context, *, strict: bool) -> Type:
        """With `strict`, text is no condition: "false" would count as true."""
        match node:
            case nodes.Not():
                self._truth(node.node, context, strict=strict)
                return BOOLEAN
            case nodes.And() | nodes.Or():
                left = self._truth(node.left, context, strict=strict)
                after = _given(node.left, context) if isinstance(node, nodes.And) else context
                return left.either(self._truth(node.right, after, strict=strict))
        found = self._type(node, context)
        if strict and "string" in found.kinds and found.kinds != ANY.kinds:
            self._wrong_type(node, f"{_shown(node)} is text, not true or false; compare it with ==")
        return found

    def _type(self, node: nodes.Node, context: _Context) -> Type:
        plain = replace(context, defaulted=False) if context.defaulted else context
        match node:
            case nodes.Const():
                return Type({"const": node.value})
            case nodes.Neg(node=nodes.Const(value=value)):
                return Type({"const": -value})
            case nodes.List() | nodes.Tuple():
                types = [self._type(each, plain) for each in node.items]
                if all("const" in each.schema for each in types):
                    values = [each.schema["const"] for each in types]
                    return Type({"enum": values, _LITERAL: True}).listed()
                return ANY.listed()
            case nodes.Name() | nodes.Getattr() | nodes.Getitem():
                return self._read(node, context)
            case nodes.Not() | nodes.And() | nodes.Or():
                return self._truth(node, plain, strict=False)
            case nodes.Compare():
                self._compare(node, plain)
            case nodes.Call():
                self.patterns += (arg.as_const() for arg in node.args)
            case nodes.Test():
                self._type(node.node, replace(context, defaulted=True))
            case nodes.Filter(node=nodes.Expr() as operand, name="default"):
                found = self._type(operand, replace(context, defaulted=True))
                return found.either(self._type(node.args[0], context))
            case nodes.Filter(node=nodes.Expr() as operand):
                found, *_ = [self._type(each, plain) for each in (operand, *node.args)]
                taken = {"array"} if node.name == "join" else {"array", "string", "object"}
                if not found.is_one_of(*taken):
                    message = f"'{node.name}' takes a list, and {_shown(operand)} is {found}"
                    self._wrong_type(operand, message)
                return TEXT if node.name == "join" else NUMBER
            case _:
                return TEXT
        return BOOLEAN

    def _read(self, node: nodes.Node, context: _Context) -> Type:
        start, keys = _split(node)
        if not isinstance(start, nodes.Name):
            return self._fields(node, self._type(start, context), ("",), keys, context)
        name, path = start.name, (start.name, *keys)
        self._reads.update((node.lineno, path[: end + 1]) for end in range(len(path)))
        if name in context.names:
            return self._fields(node, context.names[name], (name,), keys, context)
        if name not in ("inputs", "steps", "change"):
            return self._fault(node, (name,), "unknown-name", self._no_such(name, context))
        if not keys:
            example = {"inputs": "NAME", "steps": "NAME.output", "change": "files"}[name]
            return self._fault(node, path, "wrong-type", f"read a part, as in {name}.{example}")
        if name == "change":
            return self._fields(node, _CHANGE, (name,), keys, context)
        if name == "steps":
            return self._output(node, path, context)
        if keys[0] not in self.inputs:
            fix = hint(str(keys[0]), self.inputs) or "; declare it under 'inputs'"
            return self._fault(
                node, path[:2], "unknown-name", f"there is no input '{keys[0]}'{fix}"
            )
        return self._fields(node, self.inputs[keys[0]], path[:2], keys[1:], context)

    def _output(self, node: nodes.Node, path: Path, context: _Context) -> Type:
        step = str(path[1])
        output = self.output_of(step)
        if output.fault:
            return self._fault(node, path[:2], *output.fault)
        if path[2:3] != ("output",):
            message = f"a step has only its output; write {_text((*path[:2], 'output'))}"
            return self._fault(node, path[:3], "unknown-name", message)
        self.steps.append(step)
        if output.skippable and not (context.defaulted or path[:3] in context.present):
            fix = f"write {_text(path)} | default(...)"
            message = f"step '{step}' can be skipped, and then has no output; {fix}"
            self._fault(node, path[:2], "missing-default", message)
        return self._fields(node, output.type, path[:3], path[3:], context)

    def _fields(
        self, node: nodes.Node, found: Type, path: Path, keys: Path, context: _Context
    ) -> Type:
        for key in keys:
            owner, path = _text(path) or "this", (*path, key)
            if not found.is_one_of("array" if isinstance(key, int) else "object"):
                fix = f"; write {owner} | length" if key == "length" else ""
                message = f"{owner} is {found}, so it has no '{key}'{fix}"
                return self._fault(node, path, "wrong-type", message)
            inner = found.element() if isinstance(key, int) else found.field(key)
            if inner is None:
                message = f"{owner} has no '{key}'{hint(key, set(found.fields))}"
                return self._fault(node, path, "unknown-name", message)
            if found.may_lack(key) and not (context.defaulted or path in context.present):
                fix = "list it under 'required' in the schema, or add | default(...)"
                message = f"{owner} may lack '{key}', which would stop the run; {fix}"
                self._fault(node, path, "optional-field", message)
            found = inner
        return found

    def _compare(self, node: nodes.Compare, context: _Context) -> None:
        left_node, left = node.expr, self._type(node.expr, context)
        for operand in node.ops:
            right_node, right = operand.expr, self._type(operand.expr, context)
            if fault := _mismatch(_shown(left_node), left, operand.op, _shown(right_node), right):
                self._wrong_type(left_node, fault)
            left_node, left = right_node, right

    def _no_such(self, name: str, context: _Context) -> str:
        if name == "item":
            return "'item' exists only in the 'prompt' and 'env' of a step with 'foreach'"
        if name in FUNCTIONS:
            return f'give {name} its patterns, as in {name}("docs/**")'
        if name in self.inputs:
            return f"there is no name '{name}'; did you mean inputs.{name}?"
        known = ["inputs", "steps", "change", *context.names]
        return f"there is no name '{name}'{hint(name, known)} (text goes in quotes)"

    def _wrong_type(self, node: nodes.Node, message: str) -> None:
        self._fault(node, _path(node), "wrong-type", message)

    def _fault(self, node: nodes.Node, path: Path, rule: str, message: str) -> Type:
        earlier = max(self._reads[node.lineno, path] - 1, 0)
        self.faults.append(Fault(rule, message, node.lineno or 1, _text(path), earlier))
        return ANY


def _mismatch(a: str, left: Type, op: str, b: str, right: Type) -> str | None:
    """Why a comparison would fail, or give the same answer whatever the values are."""
    if op in ("in", "notin"):
        if not right.is_one_of("array", "string", "object"):
            return f"'in' takes a list or text, and {b} is {right}"
        if not (right.is_one_of("array") or left.is_one_of("string")):
            return f"{a} is {left}, so it cannot be looked for in {right}"
        inside = right.element() if "array" in right.kinds else TEXT
        if not inside.kinds or len(right.kinds) > 1:
            return None
        return _mismatch(a, left, "eq", f"what is in {b}", inside)
    if _FILES.schema is left.schema and "number" in right.kinds:
        left = NUMBER
    if _FILES.schema is right.schema and "number" in left.kinds:
        right = NUMBER
    ordered = any(left.is_one_of(kind) and right.is_one_of(kind) for kind in ("number", "string"))
    if not (left.kinds & right.kinds if op in ("eq", "ne") else ordered):
        return f"{a} is {left} and {b} is {right}, so they cannot be compared with {_SIGNS[op]}"
    if op in ("eq", "ne") and left.choices and right.choices:
        # The side that the author wrote out is checked against the side that is read.
        name, possible, written = (b, right, left) if "const" in left.schema else (a, left, right)
        stray = [v for v in written.choices or () if v not in (possible.choices or ())]
        if stray and (_LITERAL in written.schema or stray == written.choices):
            known = [str(choice) for choice in possible.choices or ()]
            return f"{name} is never {stray[0]!r}{hint(str(stray[0]), known)}"
    return None


def _given(test: nodes.Node | None, context: _Context) -> _Context:
    """The context in which a test is known to hold."""
    match test:
        case nodes.And():
            return _given(test.right, _given(test.left, context))
        case (
            nodes.Test(node=read)
            | nodes.Filter(
                node=nodes.Expr() as read,
                name="default",
                args=[nodes.Const(value=False | None | 0 | "") | nodes.List(items=[])],
            )
        ):
            path = _path(read)
            parts = (path[:end] for end in range(1, len(path) + 1))
            return replace(context, present=context.present.union(parts))
    return context


def _split(node: nodes.Node) -> tuple[nodes.Node, Path]:
    """What a chain of dots and brackets starts from, and its keys."""
    keys = []
    while isinstance(node, nodes.Getattr | nodes.Getitem):
        keys.append(node.attr if isinstance(node, nodes.Getattr) else node.arg.as_const())
        node = node.node
    return node, tuple(reversed(keys))


def _path(node: nodes.Node) -> Path:
    start, keys = _split(node)
    return (start.name, *keys) if isinstance(start, nodes.Name) else ()


def _text(path: Path) -> str:
    keys = (f".{k}" if str(k).isidentifier() else f"[{k!r}]".replace("'", '"') for k in path[1:])
    return "".join([*path[:1], *keys])


def _shown(node: nodes.Node) -> str:
    if isinstance(node, nodes.Const):
        return repr(node.value)
    if isinstance(node, nodes.Filter) and node.node:
        return f"{_shown(node.node)} | {node.name}"
    return _text(_path(node)) or "this"
