"""The judge panel: several judges vote on an answer, and their consensus is the verdict."""
