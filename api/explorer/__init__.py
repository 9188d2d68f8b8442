"""The explorer: pages for people, made on the server from the same operations as every other way in."""
