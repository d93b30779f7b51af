"""The pod of each role."""

from collections.abc import Sequence

from leanagentrl.manifests.containers import (
    Environment,
    container_of,
    job_secret,
    mount,
    own_field,
    pod_of,
    with_storage,
)
from leanagentrl.manifests.engines import Engine
from leanagentrl.manifests.names import (
    DATA_VOLUME,
    JOB_FILE,
    METRICS_PORT,
    SECRET_VARIABLE,
    SERVICE_PORT,
    VOLUME,
    Manifest,
    Role,
    child_name,
    job_file_name,
    lean_copy,
    model_link,
)
from leanagentrl.manifests.ray import ray_environment
from leanagentrl.manifests.settings import Settings
from leanagentrl.spec.endpoint import MODEL_KEY_VARIABLE
from leanagentrl.spec.git import CREDENTIALS_VARIABLE
from leanagentrl.spec.job import Job
from leanagentrl.spec.judge import KEY_VARIABLE, SecretKey
from leanagentrl.spec.roles import Pods

RAY_TOKEN_KEY = "ray-token"
SERVICE_SECRET_KEY = "service-secret"

_ANY_ADDRESS = "0.0.0.0"
_LOOPBACK = "127.0.0.1"
_VLLM_PORT = 8001
# vLLM's processes talk to each other over sockets that ask for no key.
_VLLM_ON_LOOPBACK = {"VLLM_HOST_IP": _LOOPBACK, "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
# To finish an update, which can take over an hour, and then save it.
_CHECKPOINT_SECONDS = 4 * 3600
# Replicas with one seed would give a group's episodes the same replies.
_WITH_OWN_SEED = ["bash", "-c", 'exec "$@" --seed=$((RANDOM * 32768 + RANDOM))', "inference"]
# The startup probe is its deadline.
_ONCE_IT_EXISTS = [
    *("bash", "-c"),
    'echo "Waiting for the coordinator to fetch the model"; until [ -e "$0" ]; do sleep 1; done; exec "$@"',
]
_HEALTH = {"httpGet": {"path": "/health", "port": SERVICE_PORT}, "timeoutSeconds": 10}
_SERVING = {
    "ports": [{"name": "http", "containerPort": SERVICE_PORT}],
    "readinessProbe": _HEALTH | {"periodSeconds": 5},
}
_KEPT_ALIVE = {
    # Six hours for a model to be downloaded and loaded. Liveness counts only from then.
    "startupProbe": _HEALTH | {"periodSeconds": 3, "failureThreshold": 7200},
    # Longer than the coordinator waits for a replica to load new weights.
    "livenessProbe": _HEALTH | {"periodSeconds": 30, "failureThreshold": 64},
}


def coordinator_host(restart: int) -> str:
    """Under the coordinator's Service. Each restart has its own, so no worker can join an older group."""
    return f"restart-{restart}"


def coordinator_pod(job: Job, settings: Settings, restart: int) -> Manifest:
    arguments = [f"--sandbox-image={job.spec.sandbox.image or settings.images.sandbox}"]
    environment = {**_users_secrets(job), "POD_IP": own_field("status.podIP")}
    pod = _ray_pod(job, settings, restart, "coordinator", job.spec.coordinator, arguments, environment)
    pod["containers"][0]["ports"] = [{"name": "metrics", "containerPort": METRICS_PORT}]
    return _starting_sandboxes(settings, pod) | {
        "hostname": coordinator_host(restart),
        "subdomain": child_name(job, "coordinator"),
        "terminationGracePeriodSeconds": _CHECKPOINT_SECONDS,
    }


def rollout_pod(job: Job, settings: Settings, restart: int) -> Manifest:
    size, harness = job.spec.rollout, job.spec.harness
    pod = _ray_pod(job, settings, restart, "rollout", size, [_head(job, restart)], {})
    if harness and not harness.inside:  # Each episode is a Python process of this pod's.
        requests = pod["containers"][0]["resources"]["requests"]
        requests |= {} if size.cpus else {"cpu": f"{100 * size.episodes}m"}
        requests |= {} if size.memory else {"memory": f"{1024 + 384 * size.episodes}Mi"}
    return _starting_sandboxes(settings, pod)


def learner_pod(job: Job, settings: Settings, restart: int) -> Manifest:
    return _ray_pod(job, settings, restart, "learner", job.spec.learner, [_head(job, restart)], {})


def engine_pod(job: Job, settings: Settings, engine: Engine) -> Manifest:
    size = engine.settings
    image = (size.image or settings.images.vllm) if size.uses_vllm else settings.images.trainer
    host, port = (_LOOPBACK, _VLLM_PORT) if size.uses_vllm else (_ANY_ADDRESS, SERVICE_PORT)
    model = model_link(job, engine.role)
    command = [*_ONCE_IT_EXISTS, model, *_WITH_OWN_SEED, *engine.command("python", model, host, port)]
    environment: Environment = {
        **engine.environment,
        # `vllmArgs` may name a draft model or a tokenizer on the Hub.
        **(
            {**_VLLM_ON_LOOPBACK, **_from_secrets(HF_TOKEN=job.spec.hugging_face_token)}
            if size.uses_vllm
            else {}
        ),
        engine.secret_variable: job_secret(job, SERVICE_SECRET_KEY),
        # vLLM's image has no account for this user, and torch asks for the user's name and home.
        "USER": "larl",
        "HOME": "/tmp",
    }
    container = container_of(settings, engine.role, image, command, size, environment)
    pod = with_storage(job, settings, pod_of(job, container | _SERVING | _KEPT_ALIVE))
    if size.uses_vllm:
        pod["containers"].append(_guard(job, settings))
    return pod


def verifier_pod(job: Job, settings: Settings) -> Manifest:
    verifier, own_lean = job.spec.verifier, job.spec.rewards.lean
    command = ["python", "-m", "leanagentrl.verifier.service"]
    command += [f"--port={SERVICE_PORT}", f"--processes={verifier.processes}"]
    command += [f"--lean={lean_copy(job)}"] if own_lean else []
    environment = {SECRET_VARIABLE: job_secret(job, SERVICE_SECRET_KEY)}
    container = container_of(settings, "verifier", settings.images.verifier, command, verifier, environment)
    pod = pod_of(job, container | _SERVING)
    return with_storage(job, settings, pod) if own_lean else pod


def _guard(job: Job, settings: Settings) -> Manifest:
    """It has no limit on memory, because the weights that it reads ahead count towards one."""
    command = ["python", "-m", "leanagentrl.inference.guard", f"--port={SERVICE_PORT}"]
    command += [f"--engine=http://{_LOOPBACK}:{_VLLM_PORT}"]
    environment = {SECRET_VARIABLE: job_secret(job, SERVICE_SECRET_KEY)}
    # The verifier's image is the smallest that has a web server.
    return container_of(settings, "guard", settings.images.verifier, command, Pods(), environment) | {
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "volumeMounts": [{"name": DATA_VOLUME, "mountPath": VOLUME, "readOnly": True}],
    }


def _starting_sandboxes(settings: Settings, pod: Manifest) -> Manifest:
    """The pod makes itself their owner."""
    pod["containers"][0]["env"] += [
        {"name": f"POD_{key.upper()}", "valueFrom": own_field(f"metadata.{key}")}
        for key in ("name", "uid", "namespace")
    ]
    return pod | {
        "serviceAccountName": settings.rollout_service_account,
        "automountServiceAccountToken": True,
    }


def _users_secrets(job: Job) -> Environment:
    """For the coordinator. It does the downloading, and gives API keys to the workers through Ray."""
    spec = job.spec
    judge = spec.judge.endpoint if spec.judge and spec.rewards.beta else None
    secrets = {
        KEY_VARIABLE: judge.key_secret if judge else None,
        MODEL_KEY_VARIABLE: spec.model.endpoint.key_secret if spec.model.endpoint else None,
        "HF_TOKEN": spec.hugging_face_token,
        CREDENTIALS_VARIABLE: spec.git_credentials,
    }
    return _from_secrets(**secrets)


def _from_secrets(**keys: SecretKey | None) -> Environment:
    return {variable: {"secretKeyRef": key.document()} for variable, key in keys.items() if key}


def _head(job: Job, restart: int) -> str:
    return f"--head={coordinator_host(restart)}.{child_name(job, 'coordinator')}"


def _ray_pod(
    job: Job,
    settings: Settings,
    restart: int,
    role: Role,
    size: Pods,
    arguments: Sequence[str],
    more: Environment,
) -> Manifest:
    command = ["python", "-m", "leanagentrl.run.cluster", role, *arguments]
    environment: Environment = {
        SECRET_VARIABLE: job_secret(job, SERVICE_SECRET_KEY),
        **ray_environment(job_secret(job, RAY_TOKEN_KEY)),
        "RAY_SCHEDULER_EVENTS": "0",  # Ray would report an error for each worker that has yet to join.
        "HF_HUB_DISABLE_TELEMETRY": "1",
        **more,
    }
    container = container_of(settings, role, settings.images.trainer, command, size, environment)
    pod = with_storage(job, settings, pod_of(job, container))
    # A worker saves nothing on the way out, and a restart is waiting for the GPUs.
    pod |= {"restartPolicy": "Never", "terminationGracePeriodSeconds": 5}
    mount(pod, "job", JOB_FILE.rpartition("/")[0], {"configMap": {"name": job_file_name(job, restart)}})
    return pod
