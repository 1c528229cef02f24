"""The parts of the drill: the fleet and its faults, the workload, the operator, the ledger and the audit."""
