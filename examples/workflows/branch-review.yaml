# Start it on the branch: modegate start branch-review --base main
description: Send a branch to the reviewers that it needs, then fix what they find
steps:
  classify:
    mode: explore
    prompt: Read the change with mode(diff), and say which areas need a reviewer.
    output: {type: array, items: {enum: [errors, tests, docs]}}
  errors:
    mode: explore
    needs: [classify]
    when: '"errors" in steps.classify.output'
    prompt: List the failures that this change swallows or reports badly.
    output: &findings {type: array, items: {type: string}}
  tests:
    mode: explore
    needs: [classify]
    when: '"tests" in steps.classify.output'
    prompt: List the behaviour in this change that no test would miss if it broke.
    output: *findings
  docs:
    mode: explore
    needs: [classify]
    when: '"docs" in steps.classify.output'
    prompt: List the docs and comments that this change makes untrue.
    output: *findings
  merge:
    mode: explore
    needs: [errors, tests, docs]
    prompt: |
      Merge these findings, the worst first. Drop repeats, and any that the code disproves.
      {{ steps.errors.output | default([]) }}
      {{ steps.tests.output | default([]) }}
      {{ steps.docs.output | default([]) }}
    output: *findings
  fix:
    mode: code
    needs: [merge]
    when: steps.merge.output | length > 0
    prompt: "Fix each of these: {{ steps.merge.output }}"
