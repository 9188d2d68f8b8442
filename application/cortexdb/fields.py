"""CortexDB's name for each field of a decision that it shares with Decisis."""

NAMES = {
    "memory_key": "id",
    "category": "kind",
    "decision_maker": "actor",
    "reasoning": "note",
    "outcome": "verdict",
} | {name: name for name in ("subject", "grade", "source", "producer", "state", "why")}
