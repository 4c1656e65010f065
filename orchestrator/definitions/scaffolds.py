"""The templates for `modegate new`. Each passes `check` without any edit."""

_MODE = """\
---
mode:
  name: "{name}"
  description: Say in one line what this mode is for
  tools:
    # Capabilities cover the shell too. Narrow one with a scope: filesystem.write(docs/**)
    safe: [filesystem.read, git.read]
    confirm: [filesystem.write]
    block: [git.push, secrets.view]
  default_action: block
  # allowed_transitions: [review]   # left out, the agent may ask for any mode
  # verify:                         # gates to pass before moving on
  #   - name: build
  #     run: make
---

## Purpose

Say what the agent is here to do, and what it must leave alone.

## Steps

1. List the steps, in order.

## Done when

Give a condition that the agent can check.

## Next

Call mode(clear).
"""

_WORKFLOW = """\
name: "{name}"
description: Say in one line what this workflow is for
require: [approval, tests, verdict]   # refuse to start if a run could finish without these
steps:
  plan: {{}}               # a step runs in the mode of its name, unless it gives `mode:`
  code:
    needs: [plan]
    # gates:             # added to the mode's own
    #   - name: types
    #     run: mypy src
  review:
    needs: [code]
  security:
    needs: [review]
"""

# For each kind of definition: its path under .modegate/, and its template.
SCAFFOLDS = {"mode": ("modes/{name}.md", _MODE), "workflow": ("workflows/{name}.yaml", _WORKFLOW)}
