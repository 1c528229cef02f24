"""Tasks: their lifecycle, journals, queues, budgets and approvals."""
