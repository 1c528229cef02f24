"""Running a file of requests and expected answers through a fleet, and scoring what comes back."""
