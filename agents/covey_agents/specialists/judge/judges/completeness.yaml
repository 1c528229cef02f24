rubric: |
  Does the answer do all that the question asks, and what it asks rather than something near it? Reject an answer that
  leaves out a part or ignores a constraint, and name what is missing. Length earns nothing. Abstain if there is no
  question.
