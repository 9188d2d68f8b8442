"""CortexDB's DecisionService, on the same ledger as every other way in."""
