"""Every host that the contract suite runs against."""

from tests.support.hosts.copilot import Copilot
from tests.support.hosts.gemini import Gemini
from tests.support.hosts.rigs import ClaudeCode, Codex
from tests.support.hosts.shimmed import Opencode, Pi

RIGS = {rig.name: rig for rig in (ClaudeCode, Codex, Copilot, Gemini, Opencode, Pi)}
