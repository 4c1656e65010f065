name: Modegate
description: Check that trusted seals cover every file that a pull request or a push changes
branding: {icon: shield, color: green}

inputs:
  require:
    description: The workflows that may have made the seals, separated by spaces. Default is any.
    default: ""
  rerun:
    description: Run the automatic gates again here. This also accepts rebased work.
    default: "false"
  allow-rebase:
    description: Accept a sealed patch on another base, without running its gates again.
    default: "false"
  allow-waivers:
    description: Accept seals with gates that a person waived.
    default: "false"
  key:
    description: Public keys to trust besides the base's signers. A file or a folder on each line.
    default: ""
  policy:
    description: An organisation's policy to hold the seals to. Keep it outside the checkout.
    default: ""
  base:
    description: Where the rules and the signers come from. Default is the target branch.
    default: ""
  head:
    description: The commit to check. Default is the pull request's head, or the one checked out.
    default: ""
  python:
    description: A Python that has Modegate and your own kinds of gate. Default is to install one.
    default: ""

# Python runs with -I throughout, so that it imports nothing from the checkout that is being judged.
runs:
  using: composite
  steps:
    - name: Install Modegate
      if: inputs.python == ''
      shell: bash
      run: |
        python3 -I -m venv "$RUNNER_TEMP/modegate"
        "$RUNNER_TEMP/modegate/bin/python" -I -m pip install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - name: Verify the seals
      shell: bash
      env:
        INPUT_REQUIRE: ${{ inputs.require }}
        INPUT_RERUN: ${{ inputs.rerun }}
        INPUT_ALLOW_REBASE: ${{ inputs.allow-rebase }}
        INPUT_ALLOW_WAIVERS: ${{ inputs.allow-waivers }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_HEAD: ${{ inputs.head }}
        INPUT_PYTHON: ${{ inputs.python }}
      run: |
        "${INPUT_PYTHON:-$RUNNER_TEMP/modegate/bin/python}" -I -m orchestrator.cli.audit.action
