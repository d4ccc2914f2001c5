"""Run, check or repair a study: the walks of its graph."""
