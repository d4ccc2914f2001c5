"""Drainage and the factors that follow from it, exact across tiles."""
