"""The HTTP service: it classifies requests, stores them as tasks, and shows what became of them."""
