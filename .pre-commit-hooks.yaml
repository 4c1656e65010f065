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
