"""A study's file, which gathers the settings of every feature."""
