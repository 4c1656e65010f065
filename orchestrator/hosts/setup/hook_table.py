"""The `hooks` table that Claude Code, Codex and Gemini CLI share: event -> groups -> handlers."""

from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.hosts.protocol import CALL, SERVER, TIMEOUTS
from orchestrator.hosts.setup.edits import Settings, drop, get, listed, put
from orchestrator.hosts.setup.installer import Finding

Handler = dict[str, Any]
# With one of these, the host does not wait for a handler's answer, or skips it for some calls.
_WEAKENING = ("async", "asyncRewake", "if")


def is_ours(handler: Handler) -> bool:
    return get(handler, "server") == SERVER or "modegate hook " in str(get(handler, "command"))


def command_handlers(events: Mapping[str, str], command: str) -> dict[str, Handler]:
    """A handler for each of an adapter's events. Only a call is blocked if its handler fails."""
    return {
        event: {"type": "command", "command": command, "timeout": TIMEOUTS[kind]}
        | ({"onFailure": "block"} if kind == CALL else {})
        for event, kind in events.items()
    }


def resident_handler(handler: Handler, host: str, fields: tuple[str, ...]) -> Handler:
    """The same handler, answered by the running MCP server. The host fills in the fields."""
    arguments = {"host": host} | {field: f"${{{field}}}" for field in fields}
    limits = {key: value for key, value in handler.items() if key not in ("type", "command")}
    return {"type": "mcp_tool", "server": SERVER, "tool": "hook", "input": arguments, **limits}


def set_handlers(settings: Settings, handlers: Mapping[str, Handler]) -> None:
    """Make these our only handlers. Each keeps its position, since Codex's trust is tied to it."""
    for event in dict.fromkeys([*handlers, *settings.get("hooks", {})]):
        before = get(settings, "hooks", event) or []
        wanted = [{"hooks": [handlers[event]]}] if event in handlers else []
        groups = []
        for group in before:
            theirs = [handler for handler in group.get("hooks", []) if not is_ours(handler)]
            if theirs == group.get("hooks", []):
                groups.append(group)
            else:
                groups += ([{**group, "hooks": theirs}] if theirs else []) + wanted
                wanted = []
        if groups or wanted:
            put(settings, "hooks", event, value=groups + wanted)
        elif before:
            drop(settings, "hooks", event)


def handler_for(settings: Settings, event: str) -> Handler:
    """Our handler for the event, or {}. One behind a matcher misses calls, so does not count."""
    groups = [g for g in listed(settings, "hooks", event) if get(g, "matcher") in (None, "", "*")]
    return next((h for group in groups for h in listed(group, "hooks") if is_ours(h)), {})


def check_table(settings: Settings, events: Mapping[str, str], fix: str) -> Iterator[Finding]:
    found = {event: handler_for(settings, event) for event in events}
    if missing := [event for event, handler in found.items() if not handler]:
        yield Finding("events", "failed", f"no hook for {', '.join(missing)}", fix)
    elif any(found[e].get("onFailure") != "block" for e, kind in events.items() if kind == CALL):
        yield Finding("events", "failed", "a call would run if the hook failed", fix)
    elif weak := [f"`{key}` on {e}" for e in events for key in _WEAKENING if found[e].get(key)]:
        detail = f"the host skips our hook, or does not wait for it: {', '.join(weak)}"
        yield Finding("events", "failed", detail, fix)
