"""What an image says of how it starts. The supervisor takes its place, and then does as it says."""

import shlex
from dataclasses import dataclass

from leanagentrl.sandbox.accounts import Switch
from leanagentrl.sandbox.base import SandboxRuinedError
from leanagentrl.sandbox.protocol import Channel
from leanagentrl.spec.needs import Needs

ENTRYPOINT_SECONDS = 30
"""The wait for one that neither ends nor comes to its command. Harbor does not wait at all."""

_STARTS_NOTHING = {"bash", "sh", "env", "tini", "dumb-init", "--", "-c", "-l", "-lc"}


@dataclass(frozen=True)
class Start:
    user: str = ""
    """Empty if the supervisor is that user."""
    entrypoint: tuple[str, ...] = ()

    def variables(self, needs: Needs) -> str:
        """For the supervisor. The default image is no task's, and a bare shell has no service to start."""
        starts = needs.image and any(
            word.rpartition("/")[2] not in _STARTS_NOTHING for word in self.entrypoint
        )
        entrypoint = shlex.join(self.entrypoint) if starts else ""
        return f"_image_user={shlex.quote(self.user)} _entrypoint=({entrypoint})"


async def start_entrypoint(channel: Channel, user: Switch, entrypoint: bytes) -> None:
    script = user.before(b"_start_entrypoint %d" % ENTRYPOINT_SECONDS)
    (code,) = await channel.request(script, ENTRYPOINT_SECONDS)
    if code not in (b"", b"0"):
        shown = entrypoint.decode(errors="replace")
        raise SandboxRuinedError(f"the image's ENTRYPOINT, {shown:.200}, ended with code {code.decode()}")
