max_rework: 3
require: [tests]
steps:
  code:
    gates: [secrets]
  review:
    needs: [code]
    when: not change.docs_only
  security:
    needs: [review]
    when: not change.docs_only
