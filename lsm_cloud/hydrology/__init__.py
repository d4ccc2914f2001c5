"""Drainage, exact across tiles. A new factor from it goes in `formulas.py` and `entries.py`."""
