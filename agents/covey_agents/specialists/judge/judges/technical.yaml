rubric: |
  Does the code in the answer run, and do what the answer says it does? Reject syntax errors, wrong logic, invented
  functions and unsafe practice: name the line and give the fix.
check: code
check_advises_model: true
only_for: code
