"""Read points, lines and polygons from GIS files and tables."""
