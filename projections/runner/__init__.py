"""Running the background work: one scheduler, its jobs, and the signals between processes."""
