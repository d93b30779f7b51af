import asyncio

import pytest

from leanagentrl.errors import InfrastructureError
from leanagentrl.inference.engine import EngineClient
from leanagentrl.inference.wire import CompletionRequest

SECRET = "the-secret-of-the-job"


@pytest.mark.parametrize(
    "reply",
    [b"nonsense\r\n\r\n", b"HTTP/1.1 500 Oops\r\nContent-Length: 2\r\n\r\n\xff\xfe", b""],
    ids=["not HTTP", "not text", "nothing"],
)
async def test_a_broken_reply_is_a_failure_of_ours_that_does_not_tell_the_secret(reply):
    async def answer(reader, writer):
        await reader.readuntil(b"}")
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as server, EngineClient(SECRET) as client:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with pytest.raises(InfrastructureError, match=url) as raised:
            await client.complete(url, CompletionRequest([1], max_tokens=1))
    assert SECRET not in str(raised.value)
