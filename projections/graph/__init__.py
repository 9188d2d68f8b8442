"""The chain graph: every record, and the links, outcomes and supersessions between them."""
