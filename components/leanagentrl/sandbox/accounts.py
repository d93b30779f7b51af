"""Whom a sandbox's processes run as."""

from dataclasses import dataclass, replace

from leanagentrl.sandbox.base import SandboxRuinedError
from leanagentrl.sandbox.protocol import Channel
from leanagentrl.sandbox.upload import quote
from leanagentrl.sandbox.users import Account, find_account

_TRIAL_SECONDS = 30


@dataclass(frozen=True)
class Switch:
    """From the supervisor's user to another. Both are empty if there is no need."""

    words: bytes = b""
    owner: str = ""
    """For chown."""

    def before(self, script: bytes) -> bytes:
        return b"_as=(%b)\n%b" % (self.words, script)


class Accounts:
    """The image's users are read once, before the agent can edit them."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._switches: dict[str | None, Switch] = {}

    async def read(self) -> None:
        reply = await self._channel.request(
            b'_reply=("$_image_user" "$EUID:$GROUPS" "$HOME"); _read_file /etc/passwd; _read_file /etc/group'
        )
        self._image_user, supervisor, self._home, *self._lists = (
            field.decode(errors="surrogateescape") for field in reply
        )
        self._supervisor = self._find(supervisor)

    async def switch(self, user: str | None) -> Switch:
        """None is the image's own user."""
        if user not in self._switches:
            self._switches[user] = await self._tried(user or self._image_user)
        return self._switches[user]

    async def _tried(self, user: str) -> Switch:
        account = self._find(user) if user else self._supervisor
        if (account.uid, account.gid) == (self._supervisor.uid, self._supervisor.gid):
            return Switch()
        if self._home and self._home != self._supervisor.home:  # The image sets it for everyone.
            account = replace(account, home=self._home)
        groups = ",".join(map(str, account.groups))
        words = b" ".join(quote(str(word)) for word in (account.uid, account.gid, groups, account.home))
        switch = Switch(words, f"{account.uid}:{account.gid}")
        trial = switch.before(b"_workdir=/ _probe %d :" % _TRIAL_SECONDS)
        if await self._channel.request(trial, _TRIAL_SECONDS) != [b"0"]:
            raise SandboxRuinedError(
                f"nothing can run as {user!r}: does the image have util-linux's setpriv?"
            )
        return switch

    def _find(self, user: str) -> Account:
        return find_account(user, *self._lists)
