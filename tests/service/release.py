"""The Helm chart's pods as local processes: its own commands, environment, config and secrets."""

import base64
import json
import re
import subprocess
from contextlib import ExitStack

import yaml
from distributed import Client, Security

from tests.service.programs import (
    KEYS,
    PROJECT,
    Process,
    aws_settings,
    free_port,
    get,
    program,
    wait_for,
    with_empty_disk,
)

CHART = PROJECT / "deploy" / "chart"


def helm(*arguments, values=None, env=None):
    command = [program("helm"), *map(str, arguments), "--values=-"]
    return subprocess.run(
        command, input=json.dumps(values or {}), text=True, capture_output=True, env=env
    )


def render(values, *arguments):
    """The chart's objects, by kind and name."""
    done = helm("template", "lsm", CHART, "--namespace=maps", *arguments, values=values)
    assert done.returncode == 0, done.stderr
    found = filter(None, yaml.safe_load_all(done.stdout))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in found}


class Release(ExitStack):
    """A scheduler and workers that use the S3 server on `s3_port`, and cannot see `hidden`."""

    def __init__(self, folder, s3_port, hidden=None, studies=None):
        super().__init__()
        self.folder, self.hidden = folder, hidden
        self.port, self.http_port, self.worker_port = free_port(), free_port(), free_port()
        values = {
            "secrets": ["bucket"],
            "env": aws_settings(s3_port),
            "scheduler": {"port": self.port, "httpPort": self.http_port},
            "worker": {"port": self.worker_port, "resources": {"limits": {"cpu": 1}}},
            "autoscaling": {"enabled": True},
            "studies": studies or {},
        }
        self.objects = render(values)
        self.address = f"tls://127.0.0.1:{self.port}"
        self.pods = 0
        self.workers = []
        self.scheduler = self.start(self.objects["Deployment/lsm-scheduler"]["spec"])
        self.tls = self.scheduler.folder / "tls"

    def files(self, name):
        """What a ConfigMap or Secret holds."""
        data = self.objects[name]["data"]
        decode = base64.b64decode if name.startswith("Secret") else str.encode
        return {key: decode(value).decode() for key, value in data.items()}

    def start(self, controller, command=None, hidden=None):
        """Do for a Deployment's or Job's pod what a kubelet would."""
        self.pods += 1
        pod = controller["template"]["spec"]
        (container,) = pod["containers"]
        name, folder = f"pod-{self.pods}", self.folder / f"pod-{self.pods}"
        mounts = {mount["mountPath"]: folder / mount["name"] for mount in container["volumeMounts"]}

        def local(text):
            text = re.sub("|".join(mounts), lambda path: str(mounts[path[0]]), text)
            return re.sub(r"lsm-scheduler\.maps\.svc|0\.0\.0\.0", "127.0.0.1", text)

        for volume in pod["volumes"]:
            (folder / volume["name"]).mkdir(parents=True)
            files = {}
            if "configMap" in volume:
                files = self.files(f"ConfigMap/{volume['configMap']['name']}")
            if "secret" in volume:
                files = self.files(f"Secret/{volume['secret']['secretName']}")
            for file, text in files.items():
                (folder / volume["name"] / file).write_text(
                    text if "secret" in volume else local(text)
                )

        limits = container["resources"]["limits"]
        known = {
            "metadata.name": name,
            "status.podIP": f"127.0.0.{self.pods + 1}",
            "limits.cpu": str(limits.get("cpu")),
            "limits.memory": str(int(limits["memory"].removesuffix("Gi")) << 30),
        }
        env = {}
        for source in container.get("envFrom", []):
            env |= {"bucket": KEYS}[source["secretRef"]["name"]]
        for variable in container["env"]:
            if "value" in variable:
                env[variable["name"]] = local(variable["value"])
            else:
                (reference,) = variable["valueFrom"].values()
                env[variable["name"]] = known[reference.get("fieldPath") or reference["resource"]]
        command = command or [
            re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], local(part))
            for part in container.get("command") or container["args"]
        ]
        process = Process(with_empty_disk(hidden, command) if hidden else command, folder, env)
        hook = container.get("lifecycle", {}).get("preStop", {}).get("exec", {}).get("command", [])
        process.name, process.pre_stop = name, [local(part) for part in hook]
        return self.enter_context(process)

    def job(self, name):
        return self.objects[f"CronJob/lsm-{name}"]["spec"]["jobTemplate"]["spec"]

    def scale(self, count):
        """Bring the cluster back to a scheduler and this many workers, as its controllers would."""
        if not self.scheduler.running:
            for worker in self.workers:
                worker.kill()
            self.scheduler.start()
        self.workers = [worker for worker in self.workers if worker.running]
        while len(self.workers) > count:
            self.workers.pop().kill()
        wait_for(lambda: get(f"http://127.0.0.1:{self.http_port}/health"))
        pod = self.objects["Deployment/lsm-worker"]["spec"]
        self.workers += [
            self.start(pod, hidden=self.hidden) for _ in range(count - len(self.workers))
        ]
        names = {worker.name for worker in self.workers}
        with self.client() as client:
            listed = lambda: client.scheduler_info(-1)["workers"].values()  # noqa: E731
            wait_for(lambda: {about["name"] for about in listed()} == names)
        return self

    def busy_worker(self):
        """A worker that has a task, or else any."""
        with self.client() as client:
            names = client.run_on_scheduler(
                lambda dask_scheduler: [
                    worker.name for worker in dask_scheduler.workers.values() if worker.processing
                ]
            )
        return max(self.workers, key=lambda worker: worker.name in names)

    def client(self, address=None, tls=None, timeout=30):
        tls = tls or self.tls
        security = Security(
            tls_ca_file=str(tls / "ca.crt"),
            tls_client_cert=str(tls / "tls.crt"),
            tls_client_key=str(tls / "tls.key"),
            require_encryption=True,
        )
        return Client(
            address or self.address, security=security, timeout=timeout, set_as_default=False
        )

    def backlog(self):
        """The metric, read as the ScaledObject tells KEDA to."""
        (trigger,) = self.objects["ScaledObject/lsm-worker"]["spec"]["triggers"]
        url = trigger["metadata"]["url"].replace("lsm-scheduler.maps.svc", "127.0.0.1")
        return json.loads(get(url))[trigger["metadata"]["valueLocation"]]
