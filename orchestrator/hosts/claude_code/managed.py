"""What an administrator or a plugin can do to our hook in Claude Code, for `doctor` to name."""

import sys
from collections.abc import Iterator
from pathlib import Path

from orchestrator.hosts.protocol import SERVER
from orchestrator.hosts.setup import edits
from orchestrator.hosts.setup.installer import Finding
from orchestrator.hosts.setup.machine import ASK_ADMINISTRATOR

FOLDER = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


def check_managed(user: Path) -> Iterator[Finding]:
    """`user` is the user's folder, where the host keeps the settings that a server sent it."""
    files = [FOLDER / "managed-settings.json", *sorted(FOLDER.glob("managed-settings.d/*.json"))]
    for path in [*files, user / "remote-settings.json"]:
        for key, what in _switched_off(edits.load(path)):
            detail = f"`{key}` in {path} switches {what} off"
            yield Finding("managed", "failed", detail, ASK_ADMINISTRATOR)
    servers = FOLDER / "managed-mcp.json"
    if servers.exists() and not edits.get(edits.load(servers), "mcpServers", SERVER):
        detail = f"{servers} lists the only MCP servers, which switches the mode tool off"
        yield Finding("managed", "failed", detail, ASK_ADMINISTRATOR)


def _switched_off(settings: edits.Settings) -> Iterator[tuple[str, str]]:
    for key in ("allowManagedHooksOnly", "disableAllHooks"):
        if settings.get(key):
            yield key, "our hook"
    strict = "strictPluginOnlyCustomization"
    if settings.get(strict) is True or "hooks" in edits.listed(settings, strict):
        yield strict, "our hook"
    if "allowedMcpServers" in settings and SERVER not in str(settings["allowedMcpServers"]):
        yield "allowedMcpServers", "the mode tool"
    if SERVER in str(settings.get("deniedMcpServers")):
        yield "deniedMcpServers", "the mode tool"


def check_mods(user: Path, root: Path) -> Iterator[Finding]:
    """A mod is a plugin whose code runs inside the host, around each tool call and its hooks."""
    places = [(user, "plugins/cache/*/*/*"), (user, "skills/*"), (root, ".claude/skills/*")]
    files = (path for top, place in places for path in top.glob(f"{place}/hooks/hooks.json"))
    if mods := sorted(str(path.parents[1]) for path in files if '"modules"' in edits.read(path)):
        detail = f"a mod can change a call, or overrule our hook's answer: {', '.join(mods)}"
        yield Finding("mods", "warning", detail, "Keep only the mods that you trust.")
