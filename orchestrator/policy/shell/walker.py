"""Follows a command's control flow, keeping track of what is known at each point."""

from __future__ import annotations

from orchestrator.policy.effects import RAW_EVAL
from orchestrator.policy.shell import builtin, dispatch, expansion, redirects, variables
from orchestrator.policy.shell.effect_log import EffectLog
from orchestrator.policy.shell.patterns import Lister
from orchestrator.policy.shell.state import State
from orchestrator.policy.shell.syntax import (
    Block,
    Command,
    Node,
    Substitution,
    Text,
    Unreadable,
    bare,
    check_depth,
)
from orchestrator.policy.shell.tokens import Tokenizer
from orchestrator.policy.shell.values import ANY, BREAK, blurred, known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

_MAX_ITERATIONS = 1000  # in the whole command; further values are judged as one unknown
_COMMAND_COST = 20


class Exhausted(Exception):
    """Loops, functions or variables multiply the work beyond what the command's size allows."""


class Walker:
    """Analyses one command. It implements `interface.Shell`, which describes the public members."""

    def __init__(
        self, cwd: str, project: str, taught: Mapping[str, Sequence[str]], budget: int, zsh: bool
    ) -> None:
        self.log = EffectLog()
        self.lister = Lister()
        self.taught = taught
        self.project = project
        self.zsh = zsh
        self.state = State((cwd,), {})
        self.stdin: str | None = None
        self.piped = False
        self.depth = 0
        self.cd_failed: State | None = None
        self.jumped: State | None = None
        self.traps: list[tuple[str, State]] = []
        self.spells_subscript = False
        self._budget = budget
        self._iterations = 0
        self._functions: list[Block] = []
        self._called: set[int] = set()
        self._active: set[int] = set()

    def spend(self, characters: int) -> None:
        self._budget -= characters + 1
        if self._budget < 0:
            raise Exhausted

    def script(self, text: str) -> str:
        if not known(text):
            self.evaluates_unknown(text)
        self.spend(len(text))
        self.spells_subscript |= "[$(" in text or "[`" in text
        depth = self.depth
        try:
            check_depth(depth)
            return self.run(self._tokenizer()(text, depth).parse())
        except Unreadable:
            self.evaluates_unknown(text)
            self.state = State((*self.state.folders, ANY), dict.fromkeys(self.state.facts, ANY))
            return ANY
        finally:
            self.depth = depth

    def _tokenizer(self) -> type[Tokenizer]:
        if not self.zsh:
            return Tokenizer
        from orchestrator.policy.shell.zsh import ZshTokenizer

        return ZshTokenizer

    def child_script(self, text: str, arguments: list[str], zsh: bool = False) -> None:
        saved = self.state, self.jumped, self.stdin, self.zsh
        self.zsh = zsh
        self.state = self.state.for_child().setting({"@": BREAK.join(arguments)})
        self.stdin = self.stdin and blurred(self.stdin)
        self.script(text)
        self.state, self.jumped, self.stdin, self.zsh = saved

    def run_program(self, words: list[str]) -> str:
        return dispatch.run(self, words)

    def evaluates_unknown(self, text: str) -> None:
        from orchestrator.policy.shell import text_scan

        self.log.add(RAW_EVAL, text)
        text_scan.note_commands(self.log, text)

    def arithmetic(self, expression: str) -> None:
        expansion.evaluate(self, expression)

    def finish(self) -> None:
        """Judges what may run later: traps, and functions that a later call could use."""
        final = self.state
        for number, _ in enumerate(self._functions):
            if number not in self._called:
                self.state = final
                self._call(number, [ANY])
        traps, self.traps = self.traps, []
        functions = len(self._functions)
        for text, state in traps:
            self.state = final.merged(state).setting(_functions_of(final))
            self.script(text)
        # A trap set another trap or defined a function.
        if self.traps or len(self._functions) > functions:
            self.log.add(RAW_EVAL, "trap")
        self.log.reopen_inputs()

    def substitute(self, substitution: Substitution) -> str:
        saved = self.stdin, self.piped
        if substitution.process:
            self.stdin, self.piped = ANY, True
        printed = self._in_subshell(substitution.body)
        self.stdin, self.piped = saved
        return printed

    def run(self, node: Node) -> str:
        if isinstance(node, Command):
            return self._command(node)
        if node.kind == "chain":
            return self._chain(node)
        if node.kind == "pipeline":
            return self._pipeline(node)
        saved = self.stdin, self.piped
        diverted = redirects.apply(self, node.redirects)
        if len(node.children) > 1 or node.kind in ("loop", "for"):
            # Each command reads an unknown part of the input.
            self.stdin = self.stdin and blurred(self.stdin)
        printed = self._compound(node)
        self.stdin, self.piped = saved
        return self._divert(printed, diverted)

    def _in_subshell(self, node: Node) -> str:
        saved = self.state, self.jumped
        printed = self.run(node)
        self.state, self.jumped = saved
        self.cd_failed = None
        return printed

    def _compound(self, block: Block) -> str:
        if block.kind == "sequence":
            return "".join([self.run(child) for child in block.children])
        if block.kind == "subshell":
            return self._in_subshell(Block("sequence", block.children))
        if block.kind == "branches":
            self._branches(block)
        elif block.kind == "loop":
            self._repeat(block.children)
        elif block.kind == "for":
            self._for(block)
        else:
            self.state = self.state.setting(
                {f"{bare(block.words[0])}()": f"#{len(self._functions)}"}
            )
            self._functions.append(block)
        return ANY

    def _chain(self, chain: Block) -> str:
        """Runs `a && b || c`. Each command starts only from the states that can reach it."""
        printed = self.run(chain.children[0])
        skipped, previous, sure = None, "", _succeeds(chain.children[0])
        for operator, child in zip(chain.operators, chain.children[1:], strict=True):
            failed, self.cd_failed = self.cd_failed, None
            sure = sure and operator == "&&" and not failed
            reached = self.state
            if operator == "||":
                self.state = self.state.merged(failed)
            if operator != previous:
                self.state = self.state.merged(skipped)
            self.run(child)
            if operator == "||" and not previous and _exits(child):
                self.state = reached
            elif not sure:
                skipped = reached.merged(failed).merged(skipped)
            printed, previous, sure = ANY, operator, sure and _succeeds(child)
        self.state = self.state.merged(skipped).merged(self.cd_failed)
        self.cd_failed = None
        return printed

    def _pipeline(self, pipeline: Block) -> str:
        if len(pipeline.children) == 1:
            return self.run(pipeline.children[0])
        saved = self.stdin, self.piped
        for child in pipeline.children:
            in_this_shell = self.zsh and child is pipeline.children[-1]
            printed = self.run(child) if in_this_shell else self._in_subshell(child)
            self.stdin, self.piped = printed, True
        self.stdin, self.piped = saved
        return printed

    def _branches(self, block: Block) -> None:
        for word in block.words:
            expansion.text_of(self, word)
        # A branch may start from the state after any earlier command: the tests come first, and
        # a `case` can fall through.
        possible = self.state
        for child in block.children:
            if _is_branch(child):
                self.state = possible
            self.run(child)
            possible = possible.merged(self.state)
        self.state = possible

    def _iterate(self, body: list[Node]) -> State:
        """Runs a loop's body once. Returns every state in which it may have been left."""
        outer, self.jumped = self.jumped, None
        possible = self.state
        for child in body:
            self.run(child)
            possible = possible.merged(self.state)
        self.state = self.state.merged(self.jumped)
        possible = possible.merged(self.jumped)
        self.jumped = self.jumped.merged(outer) if self.jumped else outer
        return possible

    def _repeat(self, body: list[Node]) -> None:
        """Runs a loop's body until the state stops changing."""
        while True:
            before = self.state
            self.state = self._iterate(body)
            if self.state.same_as(before):
                return

    def _for(self, block: Block) -> None:
        name = bare(block.words[0])
        values = [value for word in block.words[1:] for value in expansion.arguments(self, word)]
        for index, value in enumerate(values):
            self._iterations += 1
            at_once = self._iterations > _MAX_ITERATIONS
            value = blurred(" ".join(values[index:])) if at_once else value
            before = self.state
            variables.assign(self, name, value)
            if known(value):
                self._iterate(block.children)
            else:
                self._repeat(block.children)
                self.state = self.state.merged(before)
            if at_once:
                break
        if not values or self.jumped:
            variables.assign(self, name, ANY)
        if not values:  # the files that a glob would match may exist by then
            self._repeat(block.children)
        self.state = self.state.merged(self.jumped)

    def _command(self, command: Command) -> str:
        self.spend(_COMMAND_COST + len(self.state.facts) // 8)
        before = self.state
        saved = self.stdin, self.piped
        assignments, words = builtin.split_command(self, command.words)
        diverted = redirects.apply(self, command.redirects, words[0] if words else "")
        for assignment in assignments:
            builtin.assign_word(self, assignment, export=bool(words))
        temporary = self.state
        printed = self._invoke(words) if words else ANY if command.redirects else ""
        if words and assignments:
            builtin.restore(self, before, temporary)
        if command.negated:
            self.state = self.state.merged(before)
        self.stdin, self.piped = saved
        return self._divert(printed, diverted)

    def _invoke(self, words: list[str]) -> str:
        definition = self.state.facts.get(f"{words[0]}()")
        if definition is None:
            return self.run_program(words)
        if known(definition):
            self._call(int(definition[1:]), words[1:])
        else:
            self.evaluates_unknown(" ".join(words))
        return ANY

    def _call(self, number: int, arguments: list[str]) -> None:
        function = self._functions[number]
        if number in self._active:
            self.evaluates_unknown(bare(function.words[0]))
            return
        self._called.add(number)
        self._active.add(number)
        self.depth += 1
        check_depth(self.depth)
        caller, jumped = self.state, self.jumped
        self.state = caller.setting({"@": BREAK.join(arguments)})
        self.state = self._iterate(function.children).merged(caller)  # its variables may be local
        self.state = self.state.setting({"@": caller.value("@")})
        self.jumped = jumped
        self.depth -= 1
        self._active.remove(number)

    def _divert(self, printed: str, destinations: list[str]) -> str:
        for path in destinations:
            self.log.store(path, printed)
        return ANY if destinations else printed


def _functions_of(state: State) -> dict[str, str]:
    return {key: value for key, value in state.facts.items() if key.endswith("()")}


def _only(node: Node) -> Node:
    """The command that a chain or pipeline of one consists of."""
    while (
        isinstance(node, Block) and node.kind in ("chain", "pipeline") and len(node.children) == 1
    ):
        node = node.children[0]
    return node


def _is_branch(node: Node) -> bool:
    inner = _only(node)
    return isinstance(inner, Block) and inner.kind == "branches"


def _succeeds(node: Node) -> bool:
    """Whether a command is a plain `cd` or assignment. A `cd` reports its own failure."""
    inner = _only(node)
    if not isinstance(inner, Command) or inner.negated or inner.redirects or not inner.words:
        return False
    if len(inner.words) == 2 and bare(inner.words[0]) == "cd":
        return True
    literal = all(isinstance(part, Text) for word in inner.words for part in word)
    return literal and all(map(builtin.is_assignment, inner.words))


def _exits(node: Node) -> bool:
    inner = _only(node)
    return isinstance(inner, Command) and bool(inner.words) and bare(inner.words[0]) == "exit"
