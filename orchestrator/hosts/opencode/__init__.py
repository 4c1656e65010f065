"""opencode, which reaches the hook through the plugin in `shim.js`."""

from orchestrator.hosts.protocol import Traits

TRAITS = Traits(session_key="sessionID", shell_marks={"OPENCODE_SESSION_ID": ""})
