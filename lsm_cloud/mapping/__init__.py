"""The score of every cell, its zones, and where not to trust it."""
