"""The `modegate` command, and the one place where failures become messages and exit codes."""

from __future__ import annotations

import atexit
import gc
import os
import sys

from orchestrator.errors import BadInput, ModegateError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
        # A fifth of a short command's time would go on searching its imports for garbage.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    try:
        return _dispatch(arguments)
    except ModegateError as error:
        return _complain(str(error), error.exit_code)
    except KeyboardInterrupt:
        return _complain("Interrupted.", INTERRUPTED)
    except BrokenPipeError:  # as under `| head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _complain(f"{error}. Check the path and its permissions.", BadInput.exit_code)
    except Exception as error:
        from orchestrator import log

        log.internal_error(error, command=arguments[0])
        cause = f"This is a bug in Modegate: {type(error).__name__}: {error}"
        return _complain(
            f"{cause}\nPlease report it, with the traceback in {log.errors_path()}.", 1
        )


def _dispatch(arguments: list[str]) -> int:
    # These run on every tool call or prompt, or all day long, so they go before typer is imported.
    if len(arguments) == 2 and arguments[0] == "hook" and not arguments[1].startswith("-"):
        from orchestrator.hosts import hook

        return hook.main(arguments[1])
    if arguments == ["status", "--prompt"]:
        from orchestrator.engine.run.status import prompt_text

        if text := prompt_text(os.getcwd()):
            print(text)
        return 0
    if arguments in (["status"], ["status", "--json"]):
        from orchestrator.cli.status.view import report

        report(None, "--json" in arguments)
        return 0

    from orchestrator.cli.commands import COMMANDS, overview

    name = arguments[0] if arguments else "--help"
    if name in ("--help", "-h", "help"):
        print(overview())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(f"modegate {version('modegate')}")
        return 0
    if name not in COMMANDS:
        from difflib import get_close_matches

        hint = "".join(f" Did you mean '{near}'?" for near in get_close_matches(name, COMMANDS, 1))
        raise BadInput(f"There is no command '{name}'.{hint} See `modegate --help`.")
    try:
        command(name).main(arguments[1:], prog_name=f"modegate {name}")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def command(name: str) -> Any:
    """One command as typer builds it, from the function of its name."""
    from importlib import import_module

    import typer

    from orchestrator.cli.commands import COMMANDS
    from orchestrator.cli.parsing import PlainCommand

    module = import_module(f"orchestrator.cli.{COMMANDS[name][0]}")
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    function = getattr(module, "import_" if name == "import" else name)
    app.command(cls=PlainCommand, context_settings={"help_option_names": ["-h", "--help"]})(
        function
    )
    return typer.main.get_command(app)


def _complain(message: str, code: int) -> int:
    from orchestrator.cli.output import warn

    warn(message)
    return code
