"""The models. A new one is a file here, and a line in `lsm_cloud.models.MODELS`."""
