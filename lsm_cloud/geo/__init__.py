"""The grid, and how shapes and other grids are laid on it."""
