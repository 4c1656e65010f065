max_rework: 3
require: [reproduction, tests, verdict]
steps:
  debug:
    gates: [scope, lint]
  review:
    needs: [debug]
  security:
    needs: [review]
