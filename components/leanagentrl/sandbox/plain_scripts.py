"""Scripts that plainly change neither a file nor their shell, as most checks do. They cost less to run."""

import re

_WORD = r"""(?:[\w./=!*,:+@%^\]-]|'[^']*'|"[^"$`\\]*")+"""
_COMMAND = rf"(?:! )?(?:test|\[|grep|cmp|diff|ls|cat)(?: +{_WORD})*"
_SCRIPT = re.compile(rf"{_COMMAND}(?: +(?:&&|\|\||\|) +{_COMMAND})*\s*")


def only_reads(script: str) -> bool:
    return bool(_SCRIPT.fullmatch(script))
