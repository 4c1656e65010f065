"""The name, severity and meaning of everything that `check` can report. Names never change."""

from typing import Literal

Severity = Literal["error", "warning", "note"]

_ERRORS = {
    "unreadable-file": "The file cannot be read, or is not UTF-8 text.",
    "too-large": "The file is past a limit on size, nodes, depth or steps.",
    "syntax": "The YAML or the frontmatter is malformed.",
    "duplicate-key": "A key, a gate or a file is given twice.",
    "unknown-key": "A key that does not exist.",
    "invalid-value": "A value is missing or has the wrong form.",
    "bad-pattern": "A path pattern is written in a way that cannot match what was meant.",
    "misnamed-file": "The config or a folder of definitions is not read, because of its name.",
    "unknown-gate": "A gate that is neither a kind nor defined anywhere.",
    "unknown-mode": "A step, detour, delegate or overlay names a mode that does not exist.",
    "unknown-step": "A step needs one that does not exist.",
    "unknown-workflow": "The default workflow does not exist.",
    "step-cycle": "Steps need each other.",
    "missing-edge": "A move that is needed is not in allowed_transitions.",
    "early-write": "A detour or delegate could write before the approval.",
    "missing-requirement": "A run could finish without a required gate.",
    "bad-expression": "An expression or a template is malformed, or outside the language.",
    "bad-schema": "The JSON Schema of an input or an output is malformed.",
    "unknown-name": "An expression reads an input, an output or a field that does not exist.",
    "wrong-type": "A value is used as what it is not, or compared with what it can never be.",
    "not-an-ancestor": "A step reads the output of one that may not have finished.",
    "missing-default": "A step reads the output of one that can be skipped, with no default.",
    "template-in-run": "A command has a template in it. Values reach a shell only through env.",
    "unfilled-template": "A gate or a key that takes no template reads an input or an output.",
    "misplaced-step": "A step with after_seal has no seal before it, or an ordinary step after it.",
    "bad-extends": "A file extends one that does not exist, or that extends it in turn.",
    "escaping-mention": "A mention leads out of its bundle.",
    "unusable-bundle": "A pinned bundle has not been fetched, or has been changed since.",
    "bad-region": "A region is malformed, nested, unclosed or for an unknown mode.",
    "bad-overlay": "An overlay's target or anchor matches nothing, or matches twice.",
    "too-many-pairs": "There are more paired regions than the config allows.",
}
_WARNINGS = {
    "ignored-key": "A mode or a step has a key that has no effect where it stands.",
    "doubtful-value": "A mode has a value that is read on the strict side.",
    "name-mismatch": "The name inside a file is not the file's name.",
    "unknown-transition": "allowed_transitions names a mode that is not installed.",
    "unreachable-step": "A step is not connected to the others.",
    "optional-field": "An expression reads a field that a value may lack, with no default.",
    "literal-text": "A prompt, a variable or an item will not have the value that it seems to.",
    "bash-only": "A command step has syntax that /bin/sh may not know.",
    "self-decided-review": "An agent's own output decides whether its work is reviewed.",
    "early-list": "A loop over the changed files can end before the last step that writes.",
    "ungrouped-units": "Steps with each_unit have no way back, so they cannot run as a group.",
    "unreachable-mode": "A mode is hidden, has no shortcut, and nothing leads to it.",
    "dead-end": "An agent in this mode can never leave it.",
    "unusable-built-in": "A built-in workflow cannot start with this project's definitions.",
    "too-few-approvers": "Fewer people can sign than a gate or a waiver needs.",
    "bad-key": "A line of allowed_signers or revoked_keys is not in OpenSSH's format.",
    "missing-script": "The notify command names a script that the project lacks.",
    "dropped-gate": "A mode that replaces a built-in takes gates out of a built-in workflow.",
    "bundle-clash": "Two bundles have a mode or a workflow of one name, so one is not used.",
    "unmatched-pattern": "A pattern matches nothing, or misses the files that it seems to mean.",
    "wrong-case": "A pattern or a file's name differs from the real one only in case.",
    "ignored-file": "A file or folder looks like a definition, and is not read.",
    "shell-bypass": "The file tools are denied, yet the shell can write.",
    "agents-without-delegate": "A mode has agents but cannot delegate.",
    "skills-without-load": "A mode has skills but cannot load them.",
    "confirm-on-read": "Reading asks a person each time.",
    "two-tiers": "One entry is in two tiers; the stricter counts.",
    "unknown-capability": "An entry looks like a misspelt capability or scope.",
    "generic-name": "The name is so general that it will collide.",
    "opaque-name": "The name is too short to mean anything.",
    "shortcut-clash": "The shortcut is taken by a command or another mode.",
    "quoted-false": 'A word such as "false" or "none" is read as text, and turns nothing off.',
    "hidden-restricts": "A hidden mode restricts tools.",
    "hidden-named": "Always-on text names a hidden mode.",
    "unmentioned-contribution": "The body never mentions something that the mode contributes.",
    "narrated-transition": "The body sends the agent to a mode that it may not enter.",
    "no-way-out": "The body does not say how to leave.",
    "unresolved-mention": "A mention or contribution names no file.",
    "heavy-baseline": "Always-on context is over 500 tokens.",
    "heavy-body": "A body is over 1,500 tokens.",
    "tiny-contribution": "A context file is under 50 tokens, and belongs in the body.",
}
_NOTES = {
    "idle-pattern": "A pattern has nothing to match yet, as is usual for a local secret.",
    "paired-regions": "Two forms of one passage, which must be edited together.",
}

_BY_SEVERITY: dict[Severity, dict[str, str]] = {
    "error": _ERRORS,
    "warning": _WARNINGS,
    "note": _NOTES,
}
RULES = {
    name: (severity, meaning)
    for severity, rules in _BY_SEVERITY.items()
    for name, meaning in rules.items()
}
