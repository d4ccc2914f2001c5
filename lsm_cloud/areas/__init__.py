"""Regions, districts, and what is exposed in each zone."""
