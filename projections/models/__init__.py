"""The embedding and inference models, and how they are fetched and loaded."""
