name: quick
description: Build, review and seal a change that needs no plan
max_rework: 3
require: [tests]
steps:
  code: {}
  review:
    needs: [code]
  security:
    needs: [review]
