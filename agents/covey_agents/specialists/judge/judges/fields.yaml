check: fields
only_for: fields
veto: true
