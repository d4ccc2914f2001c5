"""Evaluate a graph of steps on a dask cluster."""
