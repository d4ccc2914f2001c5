import json
import re
import tarfile

import pytest

import lsm_cloud
from lsm_cloud.store import Store
from lsm_cloud.store.manifest import artefacts_in, checked_manifest
from lsm_cloud.store.versions import publish
from tests.store.drafts import draft
from tests.store.format_1 import ARCHIVE


def test_a_manifest_of_format_1_is_valid_and_each_artefact_in_it_is_found():
    with tarfile.open(ARCHIVE) as archive:
        (member,) = (own for own in archive if own.name.endswith("versions/000002.json"))
        contents = checked_manifest(json.load(archive.extractfile(member)), "")["contents"]
    assert artefacts_in(contents) == set(re.findall(r"\w+-[0-9a-f]{20}", json.dumps(contents)))


def test_a_bad_manifest_is_refused_with_the_entry_that_is_wrong(tmp_path):
    fields = draft()
    fields["contents"]["maps"]["zone"] = {"artefact": 3}
    publish(Store(str(tmp_path)), 1, fields)
    with pytest.raises(lsm_cloud.StoreError, match=r"000001\.json .*contents\.maps\.zone\.artef"):
        lsm_cloud.open(tmp_path)
