"""Factors from a window of heights. A new one goes in `formulas.py` and `entries.py`."""
