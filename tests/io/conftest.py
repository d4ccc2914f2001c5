"""The readers are also tried through a study's inputs."""

from tests.inputs.conftest import bring, dem  # noqa: F401
