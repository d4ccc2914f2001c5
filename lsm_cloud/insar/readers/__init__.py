"""Find a track's pairs and read them, as mm toward the satellite from the earlier date on."""
