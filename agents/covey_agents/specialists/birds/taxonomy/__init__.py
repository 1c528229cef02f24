"""The taxonomy specialist: species, their relatives and their status, from the checklist."""
