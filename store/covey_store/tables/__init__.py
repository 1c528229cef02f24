"""The schema. A change here needs a revision in `covey_migrations`; a test holds the two together."""
