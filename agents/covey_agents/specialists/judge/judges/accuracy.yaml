rubric: |
  Is every statement of fact in the answer true? Reject an answer with a false or misleading statement: quote it and
  give the correction. Style and omissions are for other judges. Abstain if you do not know the facts.
check: bird_facts
check_advises_model: true
trusts_sources: true
verifies: true
veto: true
