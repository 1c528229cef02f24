"""Plain conversation. Its agent file is all there is to it."""
