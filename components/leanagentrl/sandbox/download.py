"""Brings a script's whole output out of a sandbox, in pieces that take little of its memory."""

import base64
import binascii

from leanagentrl.sandbox.accounts import Switch
from leanagentrl.sandbox.base import SandboxRuinedError
from leanagentrl.sandbox.files import TooLargeError
from leanagentrl.sandbox.protocol import Channel
from leanagentrl.sandbox.upload import quote

_PIECE_SECONDS = 60
_MORE = b"0"


async def output_of(channel: Channel, script: str, user: Switch, max_bytes: int) -> tuple[bytes, int]:
    """With the script's exit code. A channel has room for one of these at a time."""
    await channel.request(user.before(b"_start_reading %b" % quote(script)))
    text, status = bytearray(), _MORE
    # Four letters for three bytes, and line ends.
    while status == _MORE and len(text) < 1.4 * max_bytes + 64:
        piece, status = await channel.request(b"_read_more", _PIECE_SECONDS)
        text += piece
    await channel.request(b"exec 7<&-")
    encoded, _, codes = bytes(text).rpartition(b"!")
    if status != _MORE:
        try:
            exit_code, encoder_code = map(int, codes.split())
            output = base64.b64decode(encoded)
        except (ValueError, binascii.Error):
            raise SandboxRuinedError("files could not be read out of the sandbox") from None
        if encoder_code:
            raise SandboxRuinedError("files could not be read out of the sandbox: does it have base64?")
        if len(output) <= max_bytes:
            return output, exit_code
    raise TooLargeError(f"it is over {max_bytes:,} bytes long")
