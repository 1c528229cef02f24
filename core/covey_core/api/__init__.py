"""The request and response models of the REST API."""
