"""Text: decoding, extraction, passages, keyword search and embeddings."""
