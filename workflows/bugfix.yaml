name: bugfix
description: Reproduce a fault, fix it, review and seal the fix
max_rework: 3
require: [reproduction, tests, verdict]
steps:
  debug:
    gates: [scope, lint]  # with no plan, scope refuses only changes to protected paths
  review:
    needs: [debug]
  security:
    needs: [review]
