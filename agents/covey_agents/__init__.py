"""Agent definitions, the model loop, models, tools and the built-in specialists."""
