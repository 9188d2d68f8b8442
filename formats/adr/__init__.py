"""Architecture decision records: folders of them in, MADR files out."""

from .export import write_madr
from .folder import read_adrs
from .model import Adr, AdrFolder, Relation, Step

__all__ = ["Adr", "AdrFolder", "Relation", "Step", "read_adrs", "write_madr"]
