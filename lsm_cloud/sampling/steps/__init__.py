"""The steps that mark the surveyed ground and draw the samples."""
