"""The steps that bring the DEM, the layers and the inventory into the store."""
