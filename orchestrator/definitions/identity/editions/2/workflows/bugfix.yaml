max_rework: 3
require: [reproduction, tests, verdict]
steps:
  debug:
    gates: [scope]
  review:
    needs: [debug]
  security:
    needs: [review]
