"""The steps that fit and compare the models."""
