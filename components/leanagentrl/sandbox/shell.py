"""What can be done in a sandbox, whichever transport leads to it."""

import asyncio
import secrets
import shlex
from collections.abc import Mapping, Sequence

from leanagentrl.errors import InfrastructureError
from leanagentrl.sandbox.accounts import Accounts
from leanagentrl.sandbox.base import REWARD_FOLDER, SandboxRuinedError, Stream, hidden_folder
from leanagentrl.sandbox.download import output_of
from leanagentrl.sandbox.files import Entry, Stamp, stamps_in, unpack
from leanagentrl.sandbox.image import start_entrypoint
from leanagentrl.sandbox.output import Result, refusal, result
from leanagentrl.sandbox.plain_scripts import only_reads
from leanagentrl.sandbox.protocol import Channel
from leanagentrl.sandbox.upload import Source, quote, upload_scripts
from leanagentrl.spec.sandbox import Sandbox

_LISTING_CPU_SECONDS = 2
_ARCHIVE_HEADER_BYTES = 2**24


class Shell:
    """Each method raises SandboxRuinedError or InfrastructureError if the sandbox is lost.

    A `user` is one of the sandbox's `Needs.users`, or None for the image's own."""

    def __init__(self, stream: Stream, limits: Sandbox) -> None:
        self._channel = Channel(stream)
        self._accounts = Accounts(self._channel)
        self._limits = limits
        self._reading = asyncio.Lock()
        self.harness_processes: list[str] = []
        """Those that are no reason to let anything run through the tests."""

    async def start(self, workdir: str | None, variables: Mapping[str, str], user: str | None = None) -> str:
        """Comes first. `user` is the agent. Returns the working directory, by default the image's."""
        await self._accounts.read()
        self._agent = await self._accounts.switch(user)
        found, entrypoint = await self._channel.must(
            b"_processes=%d _keep=%d _variables=(%b) _agent=(%b) _workdir=%b\n"
            b'_reply=("$_workdir" "${_entrypoint[*]}"); _make_folder "$_workdir" %b'
            % (
                self._limits.processes,
                self._limits.output_bytes,
                b" ".join(quote(f"{name}={value}") for name, value in variables.items()),
                self._agent.words,
                quote(workdir) if workdir else b"$PWD",
                quote(self._agent.owner),
            ),
            "make the working directory",
        )
        self.has_entrypoint = bool(entrypoint)
        if entrypoint:
            await start_entrypoint(self._channel, await self._accounts.switch(None), entrypoint)
        return found.decode(errors="surrogateescape")

    async def run(self, command: str, seconds: float) -> Result:
        """Runs a command of the agent's in its persistent shell."""
        return await self._command(b"_run", command, seconds, self._limits.output_bytes)

    async def execute(self, script: str, seconds: float, keep: int) -> Result:
        """Runs a script of the agent's in a new bash, and keeps that many bytes of its output."""
        return await self._command(b"_execute", script, seconds, keep)

    async def probe(self, scripts: Sequence[str], seconds: float, user: str | None = None) -> list[bool]:
        """Runs each script in a fresh process in the working directory, and says if it exited 0 in time."""
        plain = b"yes" if all(map(only_reads, scripts)) else b""
        probes = b"_plain=%b _probe %.3f %b" % (plain, seconds, b" ".join(map(quote, scripts)))
        request = (await self._accounts.switch(user)).before(probes)
        return [code == b"0" for code in await self._channel.request(request, seconds * len(scripts))]

    async def changed_files(self) -> list[str] | None:
        """What changed under the working directory since the last call, or None if that is not known."""
        (entries,) = await self._channel.request(b"_list_files %d" % _LISTING_CPU_SECONDS)
        if entries == b"?":
            return None
        paths = {entry.partition(b"/")[2] for entry in entries.split(b"\x1e")}
        return sorted(path.decode(errors="replace") for path in paths if path)

    async def something_runs(self) -> bool:
        """More than the agent's idle shell."""
        return bool(await self._channel.request(b"%b && _reply=(yes)" % self._something_runs))

    async def stop_agent(
        self, folders_to_empty: Sequence[str], *, user: str | None = None, keep_servers: bool = False
    ) -> bool:
        """Kills every process, and empties the folders. With `keep_servers`, if more than the agent's shell
        is running, all are frozen instead until `probe_beside_servers`, and the answer is True."""
        keep = b"%b && _freeze_all && _reply=(kept) || " % self._something_runs if keep_servers else b""
        script = keep + b"_stop_all; " + await self._emptying(folders_to_empty, user)
        if keep_servers and self._agent.owner not in ("", (await self._accounts.switch(user)).owner):
            script += b" && { [[ -z $_reply ]] || chmod 700 %b; }" % b" ".join(map(quote, folders_to_empty))
        return bool(await self._channel.must(script, f"empty {' and '.join(folders_to_empty)}"))

    async def empty(self, folders: Sequence[str], user: str | None) -> None:
        await self._channel.must(await self._emptying(folders, user), f"empty {' and '.join(folders)}")

    async def stamps(self, folders: Sequence[str]) -> set[Stamp]:
        script = b'_reply=("$(_stamps %b)")' % b" ".join(map(quote, folders))
        if stamps := set(stamps_in(*await self._channel.request(script))):
            return stamps
        raise SandboxRuinedError("the sandbox has no stat that works")

    async def probe_beside_servers(self, script: str, seconds: float, user: str | None = None) -> bool:
        """A probe that alone can write the reward, after which every process is killed."""
        rewards = f"{REWARD_FOLDER} {hidden_folder()}".encode()
        probe = b"_probe_beside_servers %b %.3f %b" % (quote(script), seconds, rewards)
        tester = await self._accounts.switch(user)
        return await self._channel.request(tester.before(probe), seconds) == [b"0"]

    async def upload(
        self, source: Source, target: str, *, mend_scripts: bool = False, user: str | None = None
    ) -> None:
        """`user` owns what is new. The supervisor writes it, so `target` must not be the agent's making."""
        owner = (await self._accounts.switch(user)).owner
        try:
            for script in upload_scripts(source, target, mend_scripts=mend_scripts, owner=owner):
                await self._channel.must(script, f"write to {target}")
        except OSError as error:
            raise InfrastructureError(f"files for {target} cannot be read: {error}") from error

    async def read_files(self, paths: Sequence[str]) -> list[bytes]:
        """The start of each file. A missing one is empty."""
        return await self._channel.request(b"\n".join(b"_read_file %b" % quote(path) for path in paths))

    async def read(self, path: str, max_bytes: int, user: str | None = None) -> bytes | None:
        """A whole file, or None if `user` can read none there. Raises TooLargeError."""
        file = shlex.quote(path)
        content, exit_code = await self._output_of(f"[[ -f {file} ]] && cat <{file}", user, max_bytes)
        return None if exit_code else content

    async def download(
        self, paths: Sequence[str], max_bytes: int, *, exclude: Sequence[str] = (), user: str | None = None
    ) -> dict[str, Entry]:
        """What `user` can read at or under the absolute `paths`, by its path from the root, less what tar's
        `exclude` patterns match. Raises TooLargeError."""
        tar = shlex.join(["tar", "-cf", "-", *(f"--exclude={pattern}" for pattern in exclude)])
        names = shlex.join(f"./{path.lstrip('/')}" for path in paths)
        script = f"cd / && TAR_OPTIONS= {tar} {names} ./dev/null"  # So that there is always an archive.
        archive, _ = await self._output_of(script, user, max_bytes + _ARCHIVE_HEADER_BYTES)
        return await asyncio.to_thread(unpack, archive, paths, max_bytes)

    @property
    def _something_runs(self) -> bytes:
        return " ".join(["_something_runs", *self.harness_processes]).encode()

    async def _emptying(self, folders: Sequence[str], user: str | None) -> bytes:
        """`user` is given the folders."""
        names = b" ".join(map(quote, folders))
        if folders and ((owner := (await self._accounts.switch(user)).owner) or self._agent.owner):
            return b"_empty %b && chown -- %b %b" % (names, quote(owner or "0:0"), names)
        return b"_empty %b" % names

    async def _output_of(self, script: str, user: str | None, max_bytes: int) -> tuple[bytes, int]:
        async with self._reading:
            return await output_of(self._channel, script, await self._accounts.switch(user), max_bytes)

    async def _command(self, function: bytes, command: str, seconds: float, keep: int) -> Result:
        encoded = command.encode(errors="replace")
        if refused := refusal(encoded):
            return refused
        mark = secrets.token_hex(12).encode()
        script = b"%b %b %d %b %d" % (function, quote(encoded.decode()), seconds * 1e6, mark, keep)
        return result(await self._channel.request(script, seconds), seconds, keep, self._limits.processes)
