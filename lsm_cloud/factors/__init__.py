"""The catalogue of all factors, the choice among them, and those made from other factors.

Window factors are in `terrain`, and drainage factors in `hydrology`.
"""
