"""The agent profile: six tools whose listing and answers take little of a model's context."""
