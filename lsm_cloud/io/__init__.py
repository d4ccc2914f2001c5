"""Find, identify and open users' files, wherever they are kept."""
