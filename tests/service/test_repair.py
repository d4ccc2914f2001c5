import pytest
import yaml

from lsm_cloud.cli.verifying import verify_study
from lsm_cloud.store import DamageError
from lsm_cloud.store.objects import Objects


def test_damage_in_a_bucket_is_found_and_repaired(bucket, small, run, tmp_path):
    (file := tmp_path / "study.yaml").write_text(yaml.safe_dump(small | {"store": bucket}))
    study, objects = run(small, store=bucket), Objects(bucket)
    model = f"artefacts/{study.contents['model']['artefact']}/model.skops"
    names = [study.rasters("maps")["zone"].chunk_names[0], model, "versions/000001.json"]
    sound = objects.read_all(names)
    objects.write_all({name: data[:-1] for name, data in zip(names, sound, strict=True)})
    with pytest.raises(DamageError, match="in 3 files"):
        verify_study(bucket, False, None, None)
    verify_study(str(file), True, 1, None)
    assert objects.read_all(names) == sound
    assert objects.listing("repairs") == []
