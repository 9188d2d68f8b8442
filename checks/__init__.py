"""What bears on a change, and which rules it breaks. Nothing here needs a database, a server or a model."""
