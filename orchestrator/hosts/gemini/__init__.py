"""Gemini CLI."""

from orchestrator.hosts.protocol import Traits

TRAITS = Traits(anonymous_shell=("GEMINI_CLI_IN_SHELL", "Gemini CLI"))
