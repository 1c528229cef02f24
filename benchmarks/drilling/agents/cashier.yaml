name: cashier
description: Pays as its model says, in a LangGraph graph.
graph: ./cashier.py:graph
