"""Cut values into classes and scores into zones, and weigh each class."""
