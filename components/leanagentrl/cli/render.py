"""`larl render`."""

import re
import sys

import yaml

from leanagentrl.cli.options import Manifest, Overrides
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml


class _ForKubectl(yaml.CSafeDumper):  # type: ignore[misc]
    def ignore_aliases(self, data: object) -> bool:
        return True


# kubectl takes more words for Booleans and numbers than PyYAML does, such as `n` and `1e3`. This quotes them.
_ForKubectl.add_implicit_resolver("!doubtful", re.compile(r"[yYnN]$|[-+]?[.\d]"), None)


def render(manifest: Manifest, overrides: Overrides = None) -> None:
    """Print the Kubernetes objects that the operator would create."""
    from leanagentrl.manifests import children
    from leanagentrl.manifests.settings import Settings

    objects = children.render(read_yaml(manifest, Job, overrides or ()), Settings())
    yaml.dump_all(objects, sys.stdout, _ForKubectl, explicit_start=True, allow_unicode=True)
