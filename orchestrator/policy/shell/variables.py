"""Assignments, and the variables that can make a harmless program run another program."""

from __future__ import annotations

import os

from orchestrator.policy.effects import EXECUTE, RAW_EVAL, WRITE
from orchestrator.policy.shell.values import ANY, BREAK, NUMBER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.policy.shell.interface import Shell
    from orchestrator.policy.shell.state import State

ITEM = "modegate_item"  # carries the file that find or xargs would put into a script
# Safe in the environment of any program.
_HARMLESS = frozenset(
    """LANG LANGUAGE TZ TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE GREP_COLOR
    GREP_COLORS LS_COLORS TIME_STYLE TIMEFORMAT QUOTING_STYLE BLOCK_SIZE CI IFS USER
    GIT_OPTIONAL_LOCKS GIT_TERMINAL_PROMPT GIT_CONFIG_NOSYSTEM GIT_LITERAL_PATHSPECS
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
    GIT_COMMITTER_DATE PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED PYTHONIOENCODING
    GH_NO_UPDATE_NOTIFIER GH_PROMPT_DISABLED GH_FORCE_TTY MODEGATE_HOME""".split()  # noqa: SIM905
)
# Variables whose value is a command that some program runs.
_COMMANDS = frozenset(
    """PAGER GIT_PAGER GH_PAGER MANPAGER EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_SSH
    GIT_SSH_COMMAND GIT_EXTERNAL_DIFF GIT_ASKPASS SSH_ASKPASS PROMPT_COMMAND""".split()  # noqa: SIM905
)
# Variables that change which code a name runs, so that even `ls` may do anything.
_LOADERS = ("PATH", "GCONV_PATH", "EXECIGNORE", "POSIXLY_CORRECT", "ZDOTDIR")
_LOADER_PREFIXES = ("LD_", "DYLD_")
# Variables that hold shell text or git settings, which are interpreted later.
_INTERPRETED = ("ENV", "PS0", "PS4", "SHELLOPTS", "GIT_CONFIG_PARAMETERS")
_INTERPRETED_PREFIXES = ("BASH", "GIT_CONFIG_KEY")
# Variables whose assigned value bash evaluates as arithmetic.
_INTEGERS = ("RANDOM", "SRANDOM", "OPTIND", "HISTCMD", "SECONDS")
# zsh's own: the arrays behind PATH and its like, its tables of commands, and its hooks.
_ZSH_LOADERS = frozenset(
    """path fpath FPATH cdpath module_path MODULE_PATH argv ARGV0 NULLCMD READNULLCMD STTY TMPPREFIX
    commands functions aliases galiases saliases options nameddirs mapfile dirstack histchars
    PROMPT4 chpwd_functions zshexit_functions""".split()  # noqa: SIM905
)
_ZSH_INTEGERS = frozenset(
    """COLUMNS LINES SHLVL HISTSIZE SAVEHIST LISTMAX LOGCHECK MAILCHECK KEYTIMEOUT FUNCNEST ERRNO
    UID EUID GID EGID TRY_BLOCK_ERROR TRY_BLOCK_INTERRUPT""".split()  # noqa: SIM905
)


def assign(shell: Shell, name: str, value: str, export: bool = False) -> None:
    facts = shell.state.facts
    if f"readonly {name}" in facts or name == "_":
        value = ANY
    changes = {name: value}
    if f"{name}[@]" in facts:
        changes[f"{name}[@]"] = ANY
    if export or name in os.environ:
        changes[f"export {name}"] = "yes"
    if name == "GLOBIGNORE":
        changes["shopt -s"] = "yes"
    shell.state = shell.state.setting(changes)
    if name in _LOADERS or name.startswith(_LOADER_PREFIXES):
        shell.log.add(EXECUTE, f"{name}={value}")
    elif shell.zsh and name in _ZSH_LOADERS:
        shell.log.add(EXECUTE if name == "path" else RAW_EVAL, f"{name}={value}")
    elif shell.zsh and name in _ZSH_INTEGERS:
        shell.arithmetic(value)
    elif name in _INTERPRETED or name.startswith(_INTERPRETED_PREFIXES):
        shell.log.add(RAW_EVAL, f"{name}={value}")
    elif name in _COMMANDS and value not in ("", "cat"):
        shell.log.add(EXECUTE, f"{name}={value}")
        shell.child_script(value, [])
    elif name.startswith("GIT_TRACE") and value.startswith("/"):
        shell.log.touch(WRITE, value)
    elif name in _INTEGERS or f"integer {name}" in facts:
        shell.arithmetic(value)
        shell.state = shell.state.setting({name: ANY if name in _INTEGERS else NUMBER})


def assign_array(shell: Shell, name: str, values: list[str]) -> None:
    assign(shell, name, ANY)
    shell.state = shell.state.setting({f"{name}[@]": BREAK.join(values) or ANY})


def has_unlisted_exports(state: State) -> bool:
    """Whether the command exports a variable that is not known to be harmless.

    Programs such as git, tar and less take options from the environment, and an option can run a
    command.
    """
    names = (key.removeprefix("export ") for key in state.facts if key.startswith("export "))
    return any(
        name not in _HARMLESS and name not in _COMMANDS and not name.startswith(("LC_", ITEM))
        for name in names
    )
