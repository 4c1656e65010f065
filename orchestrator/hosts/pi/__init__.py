"""pi, which reaches the hook through the extension in `shim.js`."""

from orchestrator.hosts.protocol import Traits

TRAITS = Traits(shell_marks={"PI_SESSION_ID": ""})
