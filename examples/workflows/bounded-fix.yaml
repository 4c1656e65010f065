description: Find a fault's cause, then fix and test it in turn, for at most three tries
max_rework: 2
on_max_rework: fail
steps:
  diagnose:
    mode: explore
    prompt: Find the cause of the fault, and say what the smallest fix is.
    output: {type: string}
  fix:
    mode: code
    needs: [diagnose]
    prompt: "Make this fix: {{ steps.diagnose.output }}"
    skip: {tests: The next step runs them}
  test:
    needs: [fix]
    run: make test
