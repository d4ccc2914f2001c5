"""Read a raster of any format as numbers on the ground."""
