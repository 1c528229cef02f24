"""The image specialist: which bird is in a photo."""
