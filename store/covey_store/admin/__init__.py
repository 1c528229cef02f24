"""What operators set up and watch."""
