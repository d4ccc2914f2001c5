import doctest

import pytest

from lsm_cloud import screening


@pytest.mark.parametrize("name", screening.__all__)
def test_each_documented_name_has_parameters_and_an_example_that_runs(name):
    public = getattr(screening, name)
    assert "Parameters" in public.__doc__
    results = [doctest.DocTestRunner().run(test) for test in doctest.DocTestFinder().find(public)]
    assert sum(result.attempted for result in results)
    assert not sum(result.failed for result in results)
