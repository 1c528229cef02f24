rubric: |
  Can the person who asked understand the answer at one reading? Reject an answer that is ambiguous, rambling, badly
  ordered or full of unexplained jargon, and say how to reword it. A short answer can be perfectly clear.
check: readability
