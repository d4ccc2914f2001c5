"""The steps that derive the factors asked for."""
