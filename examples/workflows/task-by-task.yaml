description: Design a change, build and review it one task at a time, then open a pull request
require: [approval, tests, verdict]
steps:
  design:
    mode: drafting
    prompt: Weigh two or three approaches, and write the one that you choose in specs/design.md.
    gates: [approval]
  plan:
    needs: [design]
    skip: {approval: The design was approved}
  code:
    needs: [plan]
    each_unit: true
  review:
    needs: [code]
    each_unit: true
  final-review:
    mode: review
    needs: [review]
    prompt: Judge the whole change against specs/design.md.
    gates: [seal]
  pull-request:
    after_seal: true
    run: |
      git add -A
      git commit -m "Build the design in specs/design.md"
      git push -u origin HEAD
      gh pr create --fill
