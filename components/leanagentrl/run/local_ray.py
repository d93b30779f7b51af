"""Ray inside the `larl` process, for a run on one machine."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from leanagentrl.manifests.ray import OBJECT_STORE_BYTES, ray_environment


def loopback_environment(secret: str) -> dict[str, str]:
    """Keeps Ray and torch's collectives on this machine, and Ray closed to its other users."""
    return {
        **ray_environment(secret),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this binds Ray to loopback.
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
    }


@contextmanager
def embedded_ray(actors: int, gpus: int, scratch: Path) -> Iterator[None]:
    import ray  # Not before the environment is set.

    try:
        ray.init(
            address="local",
            num_cpus=actors,  # It starts a process for each at once, and by default counts the cores.
            num_gpus=gpus,
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
            logging_level=logging.ERROR,
            _temp_dir=str(scratch),
        )
        yield
    finally:
        ray.shutdown()
