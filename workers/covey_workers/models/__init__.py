"""Model calls with their retries, and the fleet's rate limits."""
