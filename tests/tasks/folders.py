"""Writes task folders for tests."""

import json
import zipfile
from textwrap import dedent

from leanagentrl.tasks.harbor import load_task
from leanagentrl.tasks.task import Terms

PASS_IF_DONE = "#!/bin/bash\nif test -e done; then echo 1; else echo 0; fi >/logs/verifier/reward.txt\n"


def write_task(folder, files=None):
    """A task that is solved by `touch done`. `files` adds to it or, with None, takes from it."""
    defaults = {
        "task.toml": 'version = "1.0"\n',
        "instruction.md": "Finish.\n",
        "tests/test.sh": PASS_IF_DONE,
    }
    for name, content in (defaults | (files or {})).items():
        if content is not None:
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return folder


def workflow_file(**checks):
    """JSON is YAML."""
    stages = [{"name": name, "ensures": [name]} for name in checks]
    return {"workflow.yaml": json.dumps({"checks": checks, "stages": stages})}


def zipped(folder, path):
    with zipfile.ZipFile(path, "w") as archive:
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(folder))
    return path


# Neither the solution's script nor the tests' show a sign of it.
DAEMON = "mkfifo asks answers; while read <asks; do echo $1 >answers; done &>/dev/null & echo $! >job"
ASK = "kill -0 $(<job) && echo >asks && read <answers && [[ $REPLY == 42 ]]"


def daemon_task(folder, answered=":", files=None, keep=None):
    """`answered` is what its tests do once the daemon has answered."""
    own = {
        "environment/answerer": DAEMON,
        "solution/solve.sh": ". answerer 42",
        "tests/ask": ASK,
        "tests/test.sh": f"#!/bin/bash\n. /tests/ask && {answered} && echo 1 >/logs/verifier/reward.txt",
    }
    return load_task(write_task(folder, own | (files or {})), Terms(keep_processes=keep))
