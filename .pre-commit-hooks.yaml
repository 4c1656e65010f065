- id: modegate-check
  name: modegate check
  description: Find mistakes in Modegate's modes, workflows and config
  entry: modegate check
  language: python
  files: ^\.(modegate|amplifier)/
  pass_filenames: false
- id: modegate-test
  name: modegate test
  description: Run the scenarios in .modegate/scenarios
  entry: modegate test
  language: python
  files: ^\.(modegate|amplifier)/
  pass_filenames: false
- id: modegate-verify
  name: modegate verify
  description: Check that seals cover what is being pushed, as compared with the target branch
  entry: sh -c 'exec modegate verify --range "..$PRE_COMMIT_TO_REF" "$@"' sh
  args: [--allow-rebase]
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: "3.2.0"
