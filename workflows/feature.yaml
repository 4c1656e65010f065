name: feature
description: Plan, build, review and seal a change
max_rework: 3
require: [approval, tests, verdict]
steps:
  plan: {}
  code:
    needs: [plan]
  review:
    needs: [code]
  security:
    needs: [review]
