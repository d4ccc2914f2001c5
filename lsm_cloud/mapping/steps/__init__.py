"""The steps that make the maps."""
