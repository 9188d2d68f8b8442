"""Each namespace's Merkle tree, and the checkpoints that are signed over it."""
