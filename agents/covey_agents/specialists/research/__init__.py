"""The research specialist: searches the web and the user's documents, and cites what it read."""
