"""The `screening` stage: describe and rank the factors, and choose those that the models use."""

from lsm_cloud.screening.steps.screen import Features, screen

__all__ = ["Features", "screen"]
