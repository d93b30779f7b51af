"""Reads an image's user and entrypoint on a cluster, where no API gives them, and a node may be alone in
having the image or the right to pull it.

A small pod starts the image as it is, but with standard input as a library to preload. That input never
comes, so the loader waits before any of the program runs, and its command line can be read."""

from leanagentrl.errors import InfrastructureError
from leanagentrl.manifests.names import Manifest
from leanagentrl.sandbox.image import Start
from leanagentrl.sandbox.pod_stream import Pod

_ARGUMENTS = ["bash", "-c", "read"]
_NO_ENTRYPOINT = " ".join(_ARGUMENTS)
_NO_SHELL_RAN = "held"  # Any shell would mend PWD.
_VARIABLES = {"LD_PRELOAD": "/proc/self/fd/0", "PWD": _NO_SHELL_RAN}
_ASK = f"""
mapfile -d '' variables </proc/1/environ && mapfile -d '' words </proc/1/cmdline
# An entrypoint that the loader could not hold has gone. No sandbox would start what it has left running.
[[ ${{words[*]}} != "{_NO_ENTRYPOINT}" ]] || for each in /proc/[0-9]*/status; do
  [[ $(<"$each") != *PPid:?1[!0-9]* ]] || exit
done
[[ " ${{variables[*]}} " == *" PWD={_NO_SHELL_RAN} "* ]] &&
  printf '%s\\0' "$EUID" "${{GROUPS[*]}}" "${{words[@]}}"
"""


def held_at_its_start(sandbox: Manifest) -> Manifest:
    (container,) = sandbox["spec"]["containers"]
    variables = [*container["env"], *({"name": name, "value": value} for name, value in _VARIABLES.items())]
    held = {key: value for key, value in container.items() if key != "command"}
    held |= {"args": _ARGUMENTS, "stdin": True, "env": variables}
    return sandbox | {"spec": sandbox["spec"] | {"containers": [held]}}


async def read_start(pod: Pod, image: str) -> Start:
    fields = (await pod.output_of(["bash", "-p", "-c", _ASK])).decode(errors="replace").split("\0")[:-1]
    if fields[2:][-len(_ARGUMENTS) :] != _ARGUMENTS:
        raise InfrastructureError(
            f"the ENTRYPOINT of {image} cannot be read; is it linked statically, or is bash 5 missing?"
        )
    uid, groups, *entrypoint = fields[: -len(_ARGUMENTS)]
    return Start("" if uid == "0" else f"{uid}:{groups.replace(' ', ',')}", tuple(entrypoint))
