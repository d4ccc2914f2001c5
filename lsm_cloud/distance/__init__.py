"""The distance from every cell to the nearest road, fault or river, exact across tiles."""
