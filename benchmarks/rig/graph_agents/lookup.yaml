name: lookup
description: Looks a key up in the table.
graph: ../../peers/lookup_graph.py:build
