"""What runs the views: their copies, their projectors, rebuilds, and reads that wait for them."""
