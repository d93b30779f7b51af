"""Two families of shell tasks, and demonstrations of them by someone who often slips."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from leanagentrl.episode.records import SUBMIT_COMMAND
from leanagentrl.tasks.builtin import FILE_CHORE, TRAINING_WORDS, chore_folder

HELD_OUT, TRAINING, DEMONSTRATED = 64, 256, 4000
WRONG_SHARE, IDLE_SHARE = 3 / 8, 1 / 8
_IDLE = ("true", "echo done")

LOG_CHORE = {
    "task.toml": FILE_CHORE["task.toml"],
    "instruction.md": """\
Put the lines of {log} with {word} in {found}, sort them into {name}, make directory {folder}, \
move {name} there, remove {found}, then empty {log}
""",
    "environment/{log}": "{word} 2\n-\n{word} 1\n",
    "solution/solve.sh": """\
#!/bin/bash
grep {word} {log} > {found}
sort {found} > {name}
mkdir {folder}
mv {name} {folder}
rm {found}
truncate -s0 {log}
""",
    "tests/test.sh": """\
#!/bin/bash
reward=0
[ "$(<{folder}/{name})" = $'{word} 1\\n{word} 2' ] &&
  [ ! -e {name} -a ! -e {found} -a -f {log} -a ! -s {log} ] && reward=1
echo $reward >/logs/verifier/reward.txt
""",
    "workflow.yaml": """\
checks:
  found: test "$(<{found})" = $'{word} 2\\n{word} 1'
  sorted: test "$(<{name})" = $'{word} 1\\n{word} 2'
  made: test -d {folder}
  moved: test -s {folder}/{name} -a ! -e {name}
  removed: test -s {folder}/{name} -a ! -e {found}
  emptied: test -f {log} -a ! -s {log}
stages:
  - {{name: find, ensures: [found]}}
  - {{name: sort, requires: [found], ensures: [sorted]}}
  - {{name: make, ensures: [made]}}
  - {{name: move, requires: [sorted, made], ensures: [moved]}}
  - {{name: remove, requires: [moved], ensures: [removed]}}
  - {{name: empty, ensures: [emptied]}}
goals: [moved, removed, emptied]
""",
}


@dataclass(frozen=True)
class Family:
    name: str
    files: dict[str, str]
    slots: tuple[str, ...]

    @property
    def commands(self) -> list[str]:
        return self.files["solution/solve.sh"].splitlines()[1:]

    def split(self) -> tuple[list[dict[str, str]], ...]:
        """Chores to hold out, to train on and to demonstrate. None is in two of them."""
        random, words = Random(self.name), TRAINING_WORDS.split()
        drawn: dict[tuple[str, ...], None] = {}
        while len(drawn) < HELD_OUT + TRAINING + DEMONSTRATED:
            drawn[tuple(random.sample(words, len(self.slots)))] = None
        chores = (dict(zip(self.slots, each, strict=True)) for each in drawn)
        return tuple(list(itertools.islice(chores, count)) for count in (HELD_OUT, TRAINING, DEMONSTRATED))

    def sources(self, folder: Path) -> dict[str, list[dict[str, str]]]:
        return {
            side: [{"path": str(chore_folder(side, self.files, chores, folder))}]
            for side, chores in zip(("eval", "train"), self.split(), strict=False)
        }

    def demonstrations(self) -> Iterator[list[dict[str, str]]]:
        random = Random(self.name)
        for words in self.split()[-1]:
            messages = [{"role": "user", "content": self.files["instruction.md"].format_map(words)}]
            for command in self._attempt(words, random):
                messages += [{"role": "assistant", "content": command}, {"role": "user", "content": ""}]
            yield messages[:-1]

    def _attempt(self, words: dict[str, str], random: Random) -> list[str]:
        """Half of the commands are right. The demonstrator sees no output, and never mends a wrong one."""
        left, typed = [command.format_map(words) for command in self.commands], []
        programs = [command.split()[0] for command in left]
        while left:
            luck = random.random()
            if luck < IDLE_SHARE:
                typed.append(random.choice([*_IDLE, *typed[-1:]]))
                continue
            parts = left.pop(0).split()
            if luck < IDLE_SHARE + WRONG_SHARE:
                at = random.choice([0, *(at for at, part in enumerate(parts) if part in words.values())])
                parts[at] = random.choice(sorted({*(words.values() if at else programs)} - {parts[at]}))
            typed.append(" ".join(parts))
        return [*typed, SUBMIT_COMMAND]


FILE_CHORES = Family("file-chores", FILE_CHORE, ("folder", "file", "name"))
LOG_CHORES = Family("log-chores", LOG_CHORE, ("log", "word", "found", "name", "folder"))
