"""The flashcards specialist: cards written, judged, revised and enriched."""
