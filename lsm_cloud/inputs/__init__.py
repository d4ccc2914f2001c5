"""The DEM, the layers and the inventory, on the study's grid."""
