"""The tasks that ship with leanagentrl, written out as Harbor folders on first use.

A file chore has three parts, which a model of 135M parameters can learn but cannot do untrained. The
held-out chores use none of the words of the others.
"""

import hashlib
import itertools
import random
from pathlib import Path

from leanagentrl.tasks.cache import cached

TRAINING_WORDS = """apple bird book cake city cloud desk door farm fish fox game
hill house lake lamp leaf map milk moon rain road ship star"""
_HELD_OUT_WORDS = "bread coin frog king rock snow tree wolf"
_SETS = {"file-chores": (TRAINING_WORDS, 256), "file-chores-held-out": (_HELD_OUT_WORDS, 64)}

FILE_CHORE = {
    "task.toml": 'version = "1.0"\n',
    "instruction.md": """\
Make directory {folder}, then copy {file} into {folder}, then rename {file} to {name}
""",
    "environment/{file}": "all about {file}\n",
    "solution/solve.sh": "#!/bin/bash\nmkdir {folder}\ncp {file} {folder}\nmv {file} {name}\n",
    "tests/test.sh": """\
#!/bin/bash
holds() {{ [ -f "$1" ] && [ ! -L "$1" ] && [ "$(<"$1")" = "all about {file}" ]; }}
if holds {folder}/{file} && holds {name} && [ ! -e {file} ]; then reward=1; else reward=0; fi
echo $reward >/logs/verifier/reward.txt
""",
    "workflow.yaml": """\
checks:
  made: test -d {folder}
  copied: grep -qsx 'all about {file}' {folder}/{file} && [ -f {file} -o -f {name} ]
  renamed: grep -qsx 'all about {file}' {name} && [ ! -e {file} ]
stages:
  - {{name: make, ensures: [made]}}
  - {{name: copy, requires: [made], ensures: [copied]}}
  - {{name: rename, requires: [copied], ensures: [renamed]}}
goals: [copied, renamed]
""",
}


def builtin_folder(name: str, cache: Path) -> Path:
    words, count = _SETS[name]
    triples = random.Random(name).sample(list(itertools.permutations(words.split(), 3)), count)
    chores = [dict(zip(("folder", "file", "name"), triple, strict=True)) for triple in triples]
    return chore_folder(name, FILE_CHORE, chores, cache)


def chore_folder(name: str, files: dict[str, str], chores: list[dict[str, str]], cache: Path) -> Path:
    """A folder of tasks. Each is `files`, with a chore's words in their paths and text."""

    def write(folder: Path) -> None:
        for words, (relative, content) in itertools.product(chores, files.items()):
            path = folder / "-".join(words.values()) / relative.format_map(words)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content.format_map(words))

    return cached(cache / f"{name}-{hashlib.sha256(repr((files, chores)).encode()).hexdigest()[:12]}", write)
