"""One module for each kind of page. Each asks operations, and names a template and its values."""
