"""The part of Jinja that a workflow may use. Jinja parses it, and this refuses the rest."""

from collections.abc import Iterator
from functools import lru_cache

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.parser import Parser

from orchestrator.definitions.problems import hint

FUNCTIONS = ("changed", "only")
# Each filter, with the least and the most arguments that it takes.
FILTERS = {"default": (1, 1), "join": (0, 1), "length": (0, 0)}
MAX_NESTING = 32
MAX_LOOPS = 2  # inside one another

_PARSER = Environment(trim_blocks=True, lstrip_blocks=True)
_ALLOWED = (
    *(nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Const, nodes.List, nodes.Tuple, nodes.Neg),
    *(nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not, nodes.Filter, nodes.Call),
    *(nodes.Template, nodes.Output, nodes.TemplateData, nodes.If, nodes.For, nodes.Test),
)
_SUBSET = "use names, literals, comparisons, and, or, not, in, and the filters " + ", ".join(
    FILTERS
)


class BadSyntax(Exception):
    """`near` is the text to point at, on line `line` of the expression or template."""

    def __init__(self, message: str, line: int = 1, near: str = "") -> None:
        super().__init__(message)
        self.line, self.near = line, near


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> nodes.Expr:
    if text.startswith("{{"):
        raise BadSyntax("this is already an expression; remove the {{ and }}")
    if text.startswith("${{"):
        raise BadSyntax("this is already an expression; remove the ${{ and }}")
    try:
        parser = Parser(_PARSER, text, state="variable")
        tree = parser.parse_expression()
        if not parser.stream.eos:
            left = parser.stream.current
            fix = "compare with ==" if left.value == "=" else "join conditions with 'and' or 'or'"
            raise BadSyntax(f"'{left.value}' is unexpected here; {fix}", left.lineno, left.value)
    except (TemplateSyntaxError, RecursionError, ValueError) as error:
        raise _unparsed(error, text) from None
    _restrict(tree, 0, 0)
    return tree


@lru_cache(maxsize=1024)
def parse_template(text: str) -> nodes.Template:
    try:
        tree = _PARSER.parse(text)
    except (TemplateSyntaxError, RecursionError, ValueError) as error:
        raise _unparsed(error, text) from None
    _restrict(tree, 0, 0)
    return tree


def is_constant(expression: str) -> bool:
    """Whether it reads only inputs, and so has one value for a whole run."""
    names = (node for node in walk(parse_expression(expression)) if isinstance(node, nodes.Name))
    return all(name.name == "inputs" for name in names)


def listed_length(expression: str) -> int | None:
    """How many items the expression has, if it is a list that is written out."""
    tree = parse_expression(expression)
    return len(tree.items) if isinstance(tree, nodes.List | nodes.Tuple) else None


def walk(node: nodes.Node) -> Iterator[nodes.Node]:
    yield node
    yield from node.find_all(nodes.Node)


def _unparsed(error: Exception, text: str) -> BadSyntax:
    if not isinstance(error, TemplateSyntaxError):
        return BadSyntax("this is too long or nested too deeply to read; simplify it")
    message = str(error.message).rstrip(".")
    for written, meant in (("&", "and"), ("||", "or"), ("!", "not")):
        if written in text and f"'{written[0]}'" in message:
            return BadSyntax(f"write '{meant}' in place of '{written}'", error.lineno, written)
    if "char '$'" in message:
        fix = "read a value as inputs.NAME or steps.NAME.output"
        return BadSyntax(f"no name starts with '$'; {fix}", error.lineno, "$")
    return BadSyntax(message, error.lineno)


def _restrict(node: nodes.Node, depth: int, loops: int) -> None:
    loops += isinstance(node, nodes.For)
    if depth > MAX_NESTING or loops > MAX_LOOPS:
        limit = f"{MAX_LOOPS} loops" if loops > MAX_LOOPS else f"{MAX_NESTING} levels"
        raise BadSyntax(f"this is nested past the limit of {limit}", node.lineno or 1)
    if fault := _fault(node):
        raise BadSyntax(fault[0], node.lineno or 1, fault[1])
    for child in node.iter_child_nodes():
        _restrict(child, depth + 1, loops)


def _fault(node: nodes.Node) -> tuple[str, str] | None:
    """Why the node is not allowed, and the text to point at."""
    match node:
        case nodes.Sub():
            return (
                "there is no arithmetic; put a name that has a '-' in brackets: steps['a-b']",
                "-",
            )
        case nodes.Neg(node=operand) if not (
            isinstance(operand, nodes.Const) and type(operand.value) in (int, float)
        ):
            return "only a number can follow '-'", "-"
        case nodes.Getitem(arg=key) if not (
            isinstance(key, nodes.Const) and type(key.value) in (str, int)
        ):
            return "only a name in quotes or a position from 0 can stand between [ and ]", "["
        case nodes.Filter(name=name) if name not in FILTERS:
            return f"there is no filter '{name}'{hint(name, FILTERS)}", name
        case nodes.Filter(name=name):
            least, most = FILTERS[name]
            if not least <= len(node.args) <= most or node.dyn_args or node.dyn_kwargs:
                return f"'{name}' takes {'one value' if most else 'no value'} in ( and )", name
        case nodes.Call(node=nodes.Name(name=name)) if name in FUNCTIONS:
            quoted = all(isinstance(a, nodes.Const) and type(a.value) is str for a in node.args)
            if not (node.args and quoted) or node.dyn_args or node.dyn_kwargs:
                return f'{name}() takes patterns in quotes, as in {name}("docs/**")', name
        case nodes.Call(node=nodes.Name(name="length" | "len" as name)):
            return "write the length of a value as VALUE | length", name
        case nodes.Call(node=nodes.Name(name=name)):
            return f"there is no function '{name}'{hint(name, FUNCTIONS)}", name
        case nodes.Call():
            return "only changed() and only() can be called", "("
        case nodes.Test(name=name) if name != "defined" or node.args or node.dyn_args:
            return "the only test is 'is defined'; compare with == or !=", name
        case nodes.For() if node.recursive or not isinstance(node.target, nodes.Name):
            return "write a loop as {% for NAME in LIST %}", "for"
        case nodes.Name(name="self"):  # Jinja gives it the template itself
            return "there is no name 'self'", "self"
        case nodes.Stmt() if not isinstance(node, _ALLOWED):
            return "a template has only {{ }}, {% if %}, {% for %} and {% raw %}", "{%"
        case _ if not isinstance(node, _ALLOWED):
            return f"this is not part of the language; {_SUBSET}", ""
    return None
