"""Running a whole fleet on one machine."""
