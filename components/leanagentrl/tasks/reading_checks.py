"""Checks that plainly write nothing. After those, a step needs no second listing of the files."""

import re

_WORD = r"""(?:[\w./=!*,:+@%^\]-]|'[^']*'|"[^"$`\\]*")+"""
_COMMAND = rf"(?:! )?(?:test|\[|grep|cmp|diff|ls|cat)(?: +{_WORD})*"
_SCRIPT = re.compile(rf"{_COMMAND}(?: +(?:&&|\|\||\|) +{_COMMAND})*\s*")


def only_reads(script: str) -> bool:
    return bool(_SCRIPT.fullmatch(script))
