max_rework: 3
require: [tests]
steps:
  code: {}
  review:
    needs: [code]
  security:
    needs: [review]
