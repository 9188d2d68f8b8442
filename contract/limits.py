"""The stated limits. Input past one is refused, never cut."""

NAME = 256
SCENARIO = 16_000
TEXT = 100_000
LIST = 500
NESTING = 32
BODY = 1 << 20
BATCH_BODY = 16 << 20
BATCH_OPERATIONS = 1_000
VALUES = 1_000_000
REPLY = 16 << 20
CHAIN_NODES = 1_000
