"""Builds the tree of commands from tokens.

Lists and pipelines take a fast path. Anything with a keyword or a parenthesis goes to
tree-sitter-bash, as an outline in which each simple command is one letter. The outline keeps words,
redirects and heredocs away from tree-sitter-bash, which is known to misread them.
"""

from __future__ import annotations

from orchestrator.policy.shell.syntax import SIMPLE, Block, Command, Node, Token, Unreadable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    import tree_sitter

_PIPES = ("|", "|&")
_JOINERS = ("&&", "||", *_PIPES)
_FLAT = frozenset({SIMPLE, ";", "&", "\n", *_JOINERS})
_KINDS = {
    "program": "sequence",
    "compound_statement": "sequence",
    "do_group": "sequence",
    "elif_clause": "branches",
    "else_clause": "branches",
    "case_item": "branches",
    "if_statement": "branches",
    "case_statement": "branches",
    "subshell": "subshell",
    "while_statement": "loop",
    "for_statement": "for",
    "function_definition": "function",
}
_PLACEHOLDERS = ("word", "variable_name", "extglob_pattern")


def assemble(tokens: list[Token]) -> Node:
    return fast_path(tokens) or full_parse(tokens)


def fast_path(tokens: list[Token]) -> Node | None:
    """The tree for lists and pipelines of simple commands. None for anything else."""
    if any(text not in _FLAT for text, _ in tokens):
        return None
    items = [command or text for text, command in tokens]
    expects_command = True
    for item in items:
        if expects_command == isinstance(item, str):
            raise Unreadable
        expects_command = not expects_command
    return Block("sequence", _statements(items))


def full_parse(tokens: list[Token]) -> Node:
    import tree_sitter

    starts, offset = {}, 0
    for text, command in tokens:
        if command:
            starts[offset] = command
        offset += len(text) + 1
    outline = " ".join(text for text, _ in tokens) + "\n"
    parser = tree_sitter.Parser(tree_sitter.Language(_bash_grammar()))
    root = parser.parse(outline.encode()).root_node
    if root.has_error:
        raise Unreadable
    block = _block(root, starts)
    if starts:  # a command that is missing from the tree would never be judged
        raise Unreadable
    return block


def _bash_grammar() -> object:
    """Loads only the grammar's C extension, because importing its package costs a hook 9 ms."""
    from importlib.machinery import PathFinder

    package = PathFinder.find_spec("tree_sitter_bash")
    folders = package.submodule_search_locations if package else None
    spec = PathFinder.find_spec("tree_sitter_bash._binding", folders or [])
    if not (spec and spec.loader and (binding := spec.loader.create_module(spec))):
        raise ModuleNotFoundError("tree-sitter-bash is missing. Install Modegate again.")
    spec.loader.exec_module(binding)
    return binding.language()


def _block(node: tree_sitter.Node, starts: dict[int, Command]) -> Block:
    """Converts a compound command, taking out of `starts` each token that it accounts for."""
    if node.type not in _KINDS:
        raise Unreadable
    block = Block(_KINDS[node.type], [])
    if node.type in ("for_statement", "case_statement", "case_item", "function_definition"):
        block.words = _claim(starts, node.start_byte).words
    items: list[Node | str] = []
    for child in _flattened(node):
        if child.type == "command":
            items.append(_claim(starts, child.start_byte))
        elif child.type in ("fi", "done", "esac", "}", ")") and child.start_byte in starts:
            block.redirects = starts.pop(child.start_byte).redirects
        elif not child.is_named:
            items.append(child.type)
        elif child.type not in _PLACEHOLDERS:
            items.append(inner := _block(child, starts))
            if child.type == "do_group":  # what follows `done` applies to the condition too
                block.redirects, inner.redirects = inner.redirects, []
    block.children = _statements(items)
    return block


def _claim(starts: dict[int, Command], offset: int) -> Command:
    if offset not in starts:
        raise Unreadable
    return starts.pop(offset)


def _flattened(node: tree_sitter.Node) -> Iterator[tree_sitter.Node]:
    """The node's children, with lists and pipelines flattened.

    This uses a loop, because a long list nests too deeply for recursion.
    """
    pending = node.children[::-1]
    while pending:
        child = pending.pop()
        if child.type in ("list", "pipeline"):
            pending += child.children[::-1]
        else:
            yield child


def _statements(items: Iterable[Node | str]) -> list[Node]:
    """Groups commands by their operators: pipes bind first, then `&&` and `||`, then the rest."""
    statements: list[Node] = []
    chain, pipeline, operator = Block("chain", []), Block("pipeline", []), ""
    for item in items:
        if isinstance(item, str):
            operator = item
            if item == "&" and statements:
                statements[-1] = Block("subshell", [statements[-1]])
            continue
        if operator not in _JOINERS:
            chain = Block("chain", [])
            statements.append(chain)
        elif operator not in _PIPES:
            chain.operators.append(operator)
        if operator not in _PIPES:
            pipeline = Block("pipeline", [])
            chain.children.append(pipeline)
        pipeline.children.append(item)
        operator = ""
    if operator in _JOINERS:
        raise Unreadable
    return statements
