"""The log, its writer, tokens and the embedded Postgres."""
