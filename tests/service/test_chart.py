import json
import re
from collections import Counter
from importlib.metadata import version

import pytest
import yaml

from lsm_cloud.config.study import load
from tests.service.kubernetes import Kubernetes
from tests.service.programs import PROJECT, get, wait_for
from tests.service.release import CHART, helm, render

SHIPPED = {
    path.stem.removeprefix("values-"): yaml.safe_load(path.read_text())
    for path in sorted((PROJECT / "deploy").glob("values-*.yaml"))
}
# An autoscaled Deployment has one pod until KEDA takes it over.
PODS = {
    "small": {"scheduler": 1, "worker": 2, "job": 1, "notebook": 1},
    "national": {"scheduler": 1, "worker": 1, "job": 1},
}
COMPONENT = "app.kubernetes.io/component"


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with Kubernetes(tmp_path_factory.mktemp("kubernetes")) as kubernetes:
        yield kubernetes.start()


def install(kubernetes, namespace, values):
    done = helm(
        "upgrade", "--install", "lsm", CHART, "-n", namespace, values=values, env=kubernetes.env
    )
    assert done.returncode == 0 and "violate" not in done.stderr, done.stderr


def pods(kubernetes, namespace):
    return Counter(
        pod["metadata"]["labels"][COMPONENT] for pod in kubernetes.items(namespace, "pods")
    )


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_values_install_under_the_restricted_standard(name, kubernetes):
    kubernetes.restricted_namespace(name)
    install(kubernetes, name, SHIPPED[name])
    wait_for(lambda: pods(kubernetes, name) == PODS[name], 60)
    (cron,) = kubernetes.items(name, "cronjobs")
    assert cron["spec"]["concurrencyPolicy"] == "Forbid"
    kubernetes.kubectl(
        "create", "job", "now", "-n", name, f"--from=cronjob/{cron['metadata']['name']}"
    )
    wait_for(lambda: pods(kubernetes, name)["job"] == 2, 60)

    (before,) = kubernetes.items(name, "secrets", "--field-selector=metadata.name=lsm-tls")
    install(kubernetes, name, SHIPPED[name])
    (after,) = kubernetes.items(name, "secrets", "--field-selector=metadata.name=lsm-tls")
    assert after["data"] == before["data"]


def test_the_namespace_of_these_tests_refuses_an_unrestricted_pod(kubernetes):
    kubernetes.restricted_namespace("guarded")
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        kubernetes.kubectl("run", "plain", "--image=none", "-n", "guarded")


@pytest.mark.slow
def test_the_schedule_creates_a_job_by_itself(kubernetes):
    for name, values in SHIPPED.items():
        kubernetes.restricted_namespace(f"{name}-cron")
        soon = {"run": False, "schedule": "* * * * *"}
        studies = {study: given | soon for study, given in values["studies"].items()}
        install(kubernetes, f"{name}-cron", values | {"studies": studies})
    wait_for(lambda: all(pods(kubernetes, f"{name}-cron")["job"] == 1 for name in SHIPPED), 90)


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_studies_are_valid(name):
    for text in render(SHIPPED[name])["ConfigMap/lsm-studies"]["data"].values():
        assert load(yaml.safe_load(text)).store.startswith("s3://")


def test_the_chart_names_the_package_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("lsm_cloud")


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"workers": {}}, "workers"),
        ({"worker": {"resources": {"limits": {"cpu": None}}}}, "cpu"),
        ({"notebook": {"enabled": True, "image": "lab"}}, "tokenSecret"),
        ({"env": {"AWS_SECRET_ACCESS_KEY": "x"}}, "AWS_SECRET_ACCESS_KEY"),
        ({"studies": {"a": {"config": {"store": "out/a", "dem": "x"}}}}, "store"),
        ({"studies": {"a": {"config": {"store": "s3://a:b@c/d", "dem": "x"}}}}, "store"),
    ],
)
def test_the_schema_refuses_values_that_would_fail_or_leak(values, named):
    done = helm("template", CHART, values=values)
    assert done.returncode and "schema" in done.stderr and named in done.stderr


def test_each_secret_reaches_only_the_containers_that_need_it():
    objects = render(SHIPPED["national"])
    assert "secretRef" not in json.dumps(objects["Deployment/lsm-scheduler"])
    pod = objects["CronJob/lsm-national"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    prepare, run = (json.dumps(pod[kind]) for kind in ("initContainers", "containers"))
    assert "lsm-earthdata" in prepare and "lsm-earthdata" not in run
    assert "/etc/lsm/tls" in run and "/etc/lsm/tls" not in prepare


def test_only_the_autoscaler_may_reach_the_port_without_a_login():
    def allowed(values):
        policies = [each["spec"] for name, each in render(values).items() if "Policy/" in name]
        assert any(
            "Ingress" in policy["policyTypes"]
            and COMPONENT not in json.dumps(policy["podSelector"])
            for policy in policies
        )
        rules = [rule for policy in policies for rule in policy.get("ingress", [])]
        return [peer for rule in rules if rule["ports"][0]["port"] == 8787 for peer in rule["from"]]

    assert allowed({}) == []
    keda = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "keda"}}}
    assert allowed(SHIPPED["national"]) == [keda]


STUDY = """\
store: s3://landslides/district
dem: s3://landslides/dem.tif
inventory: {path: s3://landslides/slides.csv, x: east, y: north, where: {active: Y}}
"""


def pod_of(job):
    return job["spec"].get("jobTemplate", job)["spec"]["template"]["spec"]


def test_a_study_given_as_text_or_as_a_file_reaches_the_job_unchanged(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)
    values = {"studies": {"text": {"config": STUDY}}}
    objects = render(values, f"--set-file=studies.file.config={tmp_path / 'study.yaml'}")
    assert objects["ConfigMap/lsm-studies"]["data"] == {"text.yaml": STUDY, "file.yaml": STUDY}


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ("{store: 's3://a/b', dem: x, inventory: {path: x, y: north}}", "as text"),
        ("study.yaml", "--set-file"),
        ("'store: s3://key:hush@a/b'", "no password"),
    ],
)
def test_a_study_that_helm_would_garble_or_leak_is_refused(config, advice, tmp_path):
    (tmp_path / "values.yaml").write_text(f"studies: {{a: {{config: {config}}}}}")
    done = helm("template", CHART, f"--values={tmp_path / 'values.yaml'}")
    assert done.returncode and advice in done.stderr and "hush" not in done.stderr


def test_one_repository_setting_places_every_image_of_ours():
    values = SHIPPED["national"] | {"notebook": SHIPPED["small"]["notebook"]}
    objects = render(values, "--set=image.repository=host:5000/maps/lsm-cloud,image.tag=v2")
    images = set(re.findall(r'"image": "([^"]*)"', json.dumps(objects)))
    assert images == {f"host:5000/maps/lsm-cloud{kind}:v2" for kind in ("", "-notebook", "-hyp3")}
    other = render(values, "--set=image.repository=host/lsm-cloud,notebook.image=python:3")
    assert pod_of(other["Deployment/lsm-notebook"])["containers"][0]["image"] == "python:3"


def test_the_first_job_fetches_pairs_as_an_update_does():
    objects = render(SHIPPED["national"])
    assert pod_of(objects["Job/lsm-national-r1"]) == pod_of(objects["CronJob/lsm-national"])


@pytest.mark.parametrize(("revision", "accepting"), [(1, ["Job/lsm-a-r1"]), (2, [])])
def test_only_the_job_of_the_revision_named_accepts_a_map(revision, accepting):
    study = {"config": STUDY, "schedule": "0 3 * * *"}
    objects = render({"studies": {"a": study}}, f"--set=studies.a.accept={revision}")
    assert [name for name, each in objects.items() if "--accept" in json.dumps(each)] == accepting


def test_a_worker_answers_its_probe(release):
    (worker,) = release.scale(1).workers
    (container,) = pod_of(release.objects["Deployment/lsm-worker"])["containers"]
    probe = container["livenessProbe"]["httpGet"]
    port = {port["name"]: port["containerPort"] for port in container["ports"]}[probe["port"]]
    assert get(f"http://{worker.env['POD_IP']}:{port}{probe['path']}") == b"ok"
