"""Text in a step that is taken as it stands, where its author expects it to be filled in."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from orchestrator.definitions.load.documents import KeyPath
from orchestrator.journal.snapshot import StepSpec

_READ = re.compile(r"""\{\{-?\s*(?:(inputs|steps)(?:\.|\[\s*\\?['"])([\w-]+)|item\b)""")
_DOLLAR = re.compile(r"\$\{\{")
_BARE_READ = re.compile(r"inputs\.[\w-]+|steps[.\[][\w'\"\]-]+\.output\S*")
_VARIABLE = re.compile(r"\$\{?[A-Z][A-Z0-9_]+")
_START = r"(?:^|[;&|(!]|\b(?:if|elif|while|until|then|do|else))[ \t]*+"
_BASH_ONLY = re.compile(
    rf"{_START}(\[\[(?=\s)|source(?= )|pushd\b|shopt\b|declare(?= -))"
    rf"|{_START}set [-\w ]{{0,40}}?(pipefail)|(<<<)(?<!<<<<)(?!<)|\s(<\()",
    re.MULTILINE,
)
_QUOTED_OR_COMMENT = re.compile(r"""\\.|'[^']*+'|"(?:\\.|[^"\\])*+"|(?<!\S)#[^\n]*""", re.DOTALL)
_NO_TEMPLATES = {
    "agent": "write the host's name",
    "model": "write the model's name",
    "when": "read a value with no quotes or {{ }}, as in inputs.a == inputs.b",
    "foreach": "write the list as one expression, as in foreach: '[inputs.a, \"b\"]'",
}


class Slip(NamedTuple):
    rule: str
    message: str
    keys: KeyPath  # under the step
    text: str = ""
    offset: int = 0
    near: str = ""


def slips(step: StepSpec, inputs: Collection[str], outputs: Collection[str]) -> Iterator[Slip]:
    """`outputs` are the steps that have one."""
    yield from _unfilled(step, {"inputs": inputs, "steps": outputs})
    templates: dict[KeyPath, str] = {("env", k): text for k, text in step.get("env", {}).items()}
    for keys, text in templates.items():
        yield from _not_expanded(keys, text, "foreach" in step)
    for keys, text in {**templates, ("prompt",): step.get("prompt", "")}.items():
        if found := _DOLLAR.search(text):
            message = "the '$' before {{ stays in the text; remove it, or write {{ '$' }} for one"
            yield Slip("literal-text", message, keys, text, found.start(), found[0])
    if script := step.get("run"):
        yield from _never_set(step, script, inputs)
        yield from _bash_only(script)


def _unfilled(step: StepSpec, known: dict[str, Collection[str]]) -> Iterator[Slip]:
    """Only this workflow's own values count, as a gate may search for other tools' templates."""

    def read_in(value: Any) -> re.Match[str] | None:
        reads = (found for text in _texts(value) for found in _READ.finditer(text))
        return next(
            (r for r in reads if (r[2] in known[r[1]] if r[1] else "foreach" in step)), None
        )

    for gate in step["gates"]:
        if not gate["skip"] and read_in(gate["options"]):
            message = (
                f"gate '{gate['name']}' has a template, but a gate's text is never filled in; "
                "make the check a step with 'run', and give it the value in 'env'"
            )
            yield Slip("unfilled-template", message, ("gates",))
    for key, fix in _NO_TEMPLATES.items():
        found = read_in(step.get(key))
        # An expression that is all a template is a `bad-expression`.
        if not found or (key in ("when", "foreach") and found.string.startswith(("{{", "${{"))):
            continue
        message = f"only 'prompt' and 'env' are templates, so this stays plain text; {fix}"
        yield Slip("unfilled-template", message, (key,), found.string, found.start(), "{{")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)


def _not_expanded(keys: KeyPath, text: str, has_item: bool) -> Iterator[Slip]:
    if _BARE_READ.fullmatch(text) or (has_item and text == "item"):
        message = f'the command gets these very words; write "{{{{ {text} }}}}" for the value'
        yield Slip("literal-text", message, keys)
    elif "{%" not in text and (found := _VARIABLE.search(text)):
        message = (
            f"no shell reads 'env', so {found[0]} stays plain text; export the variable in 'run', "
            "or write {{ '$' }} for the '$'"
        )
        yield Slip("literal-text", message, keys, text, found.start(), found[0])


def _never_set(step: StepSpec, script: str, inputs: Collection[str]) -> Iterator[Slip]:
    """A name that also stands in the script with no `$` may be set there."""
    own = {*step.get("env", ()), *re.findall(r"(?<![\w${])\w+", script)}
    for found in re.finditer(r"\$\{?(\w+)", script):
        name = found[1]
        meant = name.removeprefix("INPUT_").lower() if name.startswith("INPUT_") else name
        if name not in own and (meant in inputs or ("foreach" in step and name.lower() == "item")):
            value = f"inputs.{meant}" if meant in inputs else "item"
            message = f"nothing sets ${name}; add it to 'env', as {name}: \"{{{{ {value} }}}}\""
            yield Slip("literal-text", message, ("run",), script, found.start(), found[0])
            own.add(name)


def _bash_only(script: str) -> Iterator[Slip]:
    """In a condition, `[[` that is not found is false, and the script goes on."""
    # What follows a here-document's start may be for another program, such as bash.
    code = re.split(r"(?<!<)<<(?!<)", _QUOTED_OR_COMMENT.sub(lambda m: "_" * len(m[0]), script))[0]
    if found := _BASH_ONLY.search(code):
        group = found.lastindex or 0
        message = (
            f"'run' is for /bin/sh, which may not know {found[group]}; write POSIX shell, or put "
            "the script in a file and run that with bash"
        )
        yield Slip("bash-only", message, ("run",), script, found.start(group), found[group])
