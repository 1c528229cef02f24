"""The command line's side of a batch: what needs the user's own disk and terminal."""
