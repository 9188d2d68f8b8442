"""How a reader says that it cannot take a file."""


class UnreadableFile(ValueError):
    """A file cannot be imported as it is. The message gives the cause and the remedy."""
