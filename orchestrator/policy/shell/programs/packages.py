"""npm and its like: a script of package.json that pushes or publishes counts as doing so."""

from __future__ import annotations

import json

from orchestrator.policy.shell import table_effects
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.text_scan import PUBLISHES

_FOLDER_FLAGS = ("--prefix", "--cwd", "-C", "--dir")


def package_manager(call: Invocation) -> str:
    printed = table_effects.apply(call)
    for flag, folder in call.pairs():
        if flag in _FOLDER_FLAGS:
            call.enter(folder)
    folders = {folder for flag, folder in call.pairs() if flag in _FOLDER_FLAGS}
    words = [arg for arg in call.args if arg[:1] != "-" and arg not in folders]
    runs = words[:1] in (["run"], ["run-script"])
    if len(words) <= runs or (call.name == "npm" and not runs):
        return printed
    name, scripts = words[runs], _scripts(call)
    for key in (f"pre{name}", name, f"post{name}"):
        running = f"export package script {key}"  # exported, so that a child shell sees it
        if isinstance(text := scripts.get(key), str) and running not in call.shell.state.facts:
            call.shell.state = call.shell.state.setting({running: "yes"})
            with call.shell.log.keeping(PUBLISHES):
                call.shell.child_script(f'{text} "$@"', _words_after(call, name))
    return printed


def _words_after(call: Invocation, name: str) -> list[str]:
    return [arg for arg in call.args[call.args.index(name) + 1 :] if arg != "--"]


def _scripts(call: Invocation) -> dict[str, object]:
    try:
        return dict(json.loads(call.content("package.json").lstrip("\ufeff"))["scripts"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}
