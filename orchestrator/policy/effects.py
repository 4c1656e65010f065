"""What a tool call does, in the vocabulary that modes are written in."""

from __future__ import annotations

READ = "filesystem.read"
WRITE = "filesystem.write"
SECRET = "secrets.view"
EXECUTE = "shell.execute"
RAW_EVAL = "shell.raw_eval"
DISCARD = "git.discard"
EGRESS = "network.egress"
HTTP = "network.http"
LOOPBACK = "network.loopback"
REMOTE_READ = "remote.read"
# It comes beside the request's own capability, and counts only in a mode that names it.
SEND = "network.send"
# A Modegate command that does more than report. No mode can name it, so none can allow it.
CONTROL = "modegate.control"

# Every capability, mapped to the next broader capability.
BROADER: dict[str, str | None] = {
    READ: None,
    "policy.read": READ,
    SECRET: None,
    WRITE: None,
    "git.read": None,
    "git.diff": "git.read",
    "git.blame": "git.read",
    "git.write": None,
    "git.commit": "git.write",
    "git.merge": "git.write",
    "git.push": "git.write",
    "git.force_push": "git.push",
    DISCARD: "git.write",
    EGRESS: None,
    HTTP: EGRESS,
    LOOPBACK: HTTP,
    REMOTE_READ: HTTP,
    SEND: EGRESS,
    EXECUTE: None,
    RAW_EVAL: EXECUTE,
    "shell.run_test": EXECUTE,
    "deploy.production": EXECUTE,
    "db.drop": EXECUTE,
    "lsp.diagnostics": EXECUTE,
    "log.analyze": EXECUTE,
    "debugger.trace": EXECUTE,
    "coverage.report": EXECUTE,
    "ast.symbol_search": EXECUTE,
    "ast.complexity_metrics": EXECUTE,
    "symbol.find_references": EXECUTE,
    "repo.dependency_tree": EXECUTE,
    "diagram.export": EXECUTE,
    "secret.scan": EXECUTE,
    "sast.semgrep": EXECUTE,
    "deps.audit": EXECUTE,
    "taint.trace": EXECUTE,
}

# The capabilities whose target is a path. The target of any other is a command line or a URL.
ON_PATHS = frozenset({READ, "policy.read", SECRET, WRITE, DISCARD})


def lineage(capability: str) -> list[str]:
    """The capability, then each broader one."""
    chain = [capability]
    while broader := BROADER.get(chain[-1]):
        chain.append(broader)
    return chain


class Effect:
    """A capability used on a target. `target` is None if it is unknown or there is none.

    `recursive` means that everything below a path is affected too, as when a folder is moved or
    deleted. `words` are the program and its arguments, if the target is a command that is known.
    """

    __slots__ = ("capability", "recursive", "target", "words")

    def __init__(self, capability: str, target: str | None = None, recursive: bool = False) -> None:
        self.capability = capability
        self.target = target
        self.recursive = recursive
        self.words: tuple[str, ...] = ()

    def _key(self) -> tuple[str, str | None, bool]:
        return self.capability, self.target, self.recursive

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Effect) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"Effect{self._key()!r}"

    def __str__(self) -> str:
        return f"{self.capability}({self.target})" if self.target else self.capability
