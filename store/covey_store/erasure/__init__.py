"""Erasing tasks, threads, batches, users and owners, with every copy that Covey has made of their text."""
