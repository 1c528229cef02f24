"""All that knows birds: the checklist, two specialists, a routing vocabulary and a fact check."""
