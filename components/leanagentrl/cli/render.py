"""`larl render`."""

import sys

from ruamel.yaml import YAML

from leanagentrl.cli.options import Manifest, Overrides
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml


def render(manifest: Manifest, overrides: Overrides = None) -> None:
    """Print the Kubernetes objects that the operator would create."""
    from leanagentrl.manifests import children
    from leanagentrl.manifests.settings import Settings

    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.version = (1, 1)  # What kubectl reads: a string such as `on` must be quoted.
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump_all(children.render(read_yaml(manifest, Job, overrides or ()), Settings()), sys.stdout)
