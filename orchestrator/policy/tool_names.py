"""Claude Code's names for tools, with the canonical name of each.

People write these names in scenarios and in `explain`, so they are known outside that host's
adapter too.
"""

_BOOKKEEPING = (
    *("CronDelete", "CronList", "EnterPlanMode", "ExitPlanMode", "ListAgents", "ReportFindings"),
    *("BashOutput", "KillShell", "TaskOutput", "TaskStop", "StructuredOutput"),
    *("ScheduleWakeup", "EnterWorktree", "ExitWorktree", "ListMcpResourcesTool", "Sleep"),
    "WaitForMcpServers",
)
CLAUDE_CODE_NAMES = {
    "mcp__modegate__mode": "mode",
    "modegate-mode": "mode",  # Copilot CLI's spelling, among names that are otherwise these
    "Read": "read_file",
    "Write": "write_file",
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit"), "edit_file"),
    **dict.fromkeys(("Bash", "Monitor"), "bash"),
    "Grep": "grep",
    "Glob": "glob",
    "WebFetch": "web_fetch",
    "WebSearch": "web_search",
    **dict.fromkeys(("Agent", "Task", "SendMessage"), "delegate"),
    "Skill": "load_skill",
    "ToolSearch": "tool_search",
    "AskUserQuestion": "ask_user",
    **dict.fromkeys(("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"), "todo"),
    **dict.fromkeys(_BOOKKEEPING, "bookkeeping"),
}
