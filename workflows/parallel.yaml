name: parallel
description: Plan and build a change, then review it and check its security side by side
max_rework: 3
require: [approval, tests, verdict]
steps:
  plan: {}
  code:
    needs: [plan]
  review:
    needs: [code]
  security:
    needs: [code]
  seal:
    mode: security
    needs: [review, security]
