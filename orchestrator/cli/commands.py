"""Every command: its module, and its line in `modegate --help`. Modules load on demand."""

# Heading -> command -> (module in this package, summary). The function has the command's name.
GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "Set up": {
        "init": ("setup", "Turn Modegate on in this repository"),
        "doctor": ("setup", "Prove that the hooks are on, and say how to fix what is not"),
        "uninstall": ("setup", "Take Modegate's hooks out again"),
        "demo": ("demo.command", "Watch a scripted agent go through a workflow"),
    },
    "Run": {
        "start": ("people", "Start a workflow in this worktree"),
        "mode": ("people", "Set a mode, or turn it off"),
        "status": ("status.command", "Show where the run stands"),
        "diff": ("change", "Show the run's change, committed or not"),
        "approve": ("answering", "See what waits for you, and grant it"),
        "reject": ("answering", "Refuse what waits for you, with a reason"),
        "waive": ("answering", "Let this run go on without one gate"),
        "pause": ("pausing", "Lift the run from this worktree, for other work"),
        "resume": ("pausing", "Put a paused run back"),
        "abort": ("people", "End the run where it stands"),
        "run": ("run.command", "Drive a whole workflow with headless agents"),
        "pack": ("packs", "Write an open run to a signed file, for another clone"),
        "unpack": ("packs", "Put a packed run and its change in this clone"),
        "worker": ("run.worker", "Take steps of runs from a Temporal task queue"),
    },
    "Write modes and workflows": {
        "check": ("authoring.checking", "Find mistakes in modes, workflows and the config"),
        "modes": ("authoring.listing", "List the modes"),
        "workflows": ("authoring.listing", "List the workflows"),
        "graph": ("authoring.listing", "Draw the modes or a workflow"),
        "explain": ("authoring.explain", "Show how a mode judges a command or a tool call"),
        "guidance": ("authoring.listing", "Print what an agent reads in a mode"),
        "test": ("authoring.checking", "Run your scenarios, with no model"),
        "new": ("authoring.drafting", "Scaffold a mode or a workflow"),
        "schema": ("authoring.drafting", "Print a JSON Schema for your editor"),
        "bundle": ("bundles", "Add, update or fetch modes and workflows shared through git"),
        "import": ("authoring.drafting", "Convert Roo Code or Kilo modes"),
    },
    "Audit": {
        "runs": ("audit.reading", "List runs, and figures across them"),
        "show": ("audit.reading", "Read a run's timeline"),
        "blame": ("audit.blame", "Show which run wrote each line of a file"),
        "verify": ("audit.verify", "Check a branch, a seal, a run's record or an export"),
        "trust": ("audit.trust", "Add this machine's public key to the project's signers"),
        "export": ("audit.reading", "Write a run's record out"),
        "report": ("audit.reading", "Write a run's report as HTML or Markdown"),
        "replay": ("audit.reading", "List the past decisions that edited modes would change"),
        "suggest": ("audit.suggest", "Print the lines that would have removed the most prompts"),
        "serve": ("audit.team", "Browse runs and approvals in a web app"),
        "sync": ("audit.team", "Ship runs to your team's PostgreSQL"),
        "archive": ("audit.team", "Move closed runs out to verifiable files"),
    },
    "For hosts and scripts": {
        "hook": ("agent", "Answer a host's hook event, read from stdin"),
        "mcp": ("setup", "Serve the mode tool over MCP"),
        "tool": ("agent", "Call the mode tool as a session"),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}


def overview() -> str:
    lines = [
        "Usage: modegate COMMAND [ARGS]...",
        "",
        "Keeps a coding agent inside its mode, and lets it move on only after checks have run.",
    ]
    for heading, group in GROUPS.items():
        lines += ["", f"{heading}:", *(f"  {name:<11}{entry[1]}" for name, entry in group.items())]
    return "\n".join(
        [
            *lines,
            "",
            "`modegate COMMAND --help` has each one's options, and `--version` the version.",
            "Exit codes: 0 success, 1 refused or failed, 2 bad input, 3 waiting for a person.",
        ]
    )
