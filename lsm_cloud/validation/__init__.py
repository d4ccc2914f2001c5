"""Folds of held-out ground, scores on them, and where a model applies."""
