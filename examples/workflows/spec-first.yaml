description: Specify a feature, design it, split it into tasks and build it
inputs:
  feature: {type: string, description: What to build}
require: [approval, tests]
steps:
  specify:
    mode: drafting
    prompt: "Write specs/spec.md: what users need from {{ inputs.feature }}, and why. Leave out how."
    gates: [approval]
    on_reject: abort
  design:
    mode: drafting
    needs: [specify]
    prompt: "Write specs/design.md: the data, interfaces and risks behind specs/spec.md."
    gates: [approval]
    on_reject: abort
  tasks:
    mode: plan
    needs: [design]
    prompt: Turn specs/design.md into a plan, with one unit for each task.
    skip: {approval: The design was approved}
  code:
    needs: [tasks]
