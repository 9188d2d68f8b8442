"""`decisis serve`: its ports, its processes, and their orderly start and stop."""
