rubric: |
  Do the sources support every sentence of the answer? Use only the sources, not what you know. A faithful paraphrase
  is supported, and so is saying that the sources give no answer. A sentence that adds to the sources or contradicts
  them is unsupported: reject, and quote each such sentence in full under "sentences".
check: grounding
needs_sources: true
trusts_sources: true
verifies: true
veto: true
