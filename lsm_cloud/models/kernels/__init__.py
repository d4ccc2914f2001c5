"""Compiled forms of fitted models, which score a block of cells at a time."""
