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
