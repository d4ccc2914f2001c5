"""The `screening` stage: describe and rank the factors, and choose those that the models use."""
