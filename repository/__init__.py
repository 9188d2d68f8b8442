"""A checkout: its settings, its decision files, its changes, and the hook and gate that read them."""
