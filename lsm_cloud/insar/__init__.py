"""From unwrapped interferograms to moving slopes."""
