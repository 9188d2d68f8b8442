"""What an auditor holds: trees, checkpoints and exports. None of it needs a database."""
