"""The parts of the ledger's tables. It is apart from ledger.py so that `status` need not load NumPy."""

_POWERS_OF_TWO = {"sessions": 8, "visitors": 8, "pairs": 128, "views": 8, "steps": 32, "missing": 4}
PARTS = {table: [f"{table}:{part}" for part in range(parts)] for table, parts in _POWERS_OF_TWO.items()}
