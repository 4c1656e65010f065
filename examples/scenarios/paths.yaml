scenarios:
  - name: A dry run publishes nothing
    workflow: release
    inputs: {dry_run: true}
    path: [version, notes]
  - name: Only the reviewers that are called for run
    workflow: branch-review
    outputs: {classify: [tests], merge: [No test covers an empty list]}
    path: [classify, tests, merge, fix]
