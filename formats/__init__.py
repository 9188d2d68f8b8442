"""Files in and out: JSON Lines, ADRs, exports and proofs."""
