description: Work out a dependency upgrade in stages, each of which a person approves
require: [approval]
steps:
  audit: &stage
    mode: explore
    prompt: List each outdated dependency, with its present version and where it is used.
    output: {type: string}
    gates: [approval]
  risks:
    <<: *stage
    needs: [audit]
    prompt: "Say what each of these upgrades could break here: {{ steps.audit.output }}"
  rollout:
    <<: *stage
    needs: [risks]
    prompt: "Put the upgrades in phases, the safest first, each with a way back: {{ steps.risks.output }}"
