"""What agents draw on: an owner's documents, memories and attachments."""
