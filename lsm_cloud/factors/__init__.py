"""The catalogue of all factors from the DEM, and the choice among them."""
