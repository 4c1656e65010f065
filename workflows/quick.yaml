name: quick
description: Build, review and seal a change that needs no plan
max_rework: 3
require: [tests]
steps:
  code:
    gates: [secrets]  # here too, as security may be skipped
  review:
    needs: [code]
    when: not change.docs_only
  security:
    needs: [review]
    when: not change.docs_only
