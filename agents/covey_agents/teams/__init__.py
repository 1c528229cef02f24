"""How agents work together: plans, parts, delegation and review."""
