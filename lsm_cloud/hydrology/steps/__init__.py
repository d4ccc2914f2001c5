"""The steps that route water over the DEM, and write the factors that follow from it."""
