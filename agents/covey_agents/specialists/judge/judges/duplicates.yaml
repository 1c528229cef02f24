check: duplicates
only_for: others
veto: true
