import pytest

from lsm_cloud.config.study import load
from lsm_cloud.errors import InputError


def test_rankings_left_empty_are_refused_by_name():
    with pytest.raises(InputError, match=r"screening\.rankings: unknown ranking"):
        load({"store": "out", "dem": "dem.tif", "screening": {"rankings": None}})
