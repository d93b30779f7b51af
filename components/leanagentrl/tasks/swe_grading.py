"""A row's test script, and the verdict on its log, by the `swebench` package, which is slow to import."""

import secrets
import shlex
import tempfile

import msgspec

from leanagentrl.tasks.rows import InstallConfig, Row
from leanagentrl.tasks.swe_changes import patched_paths

_MAX_LINE = 2**14
# SWE-rebench's images have conda in either folder.
_ACTIVATE = "set +u; . /opt/miniconda3/bin/activate testbed || . /opt/conda/bin/activate testbed"


def names_of(tests: list[str] | str, column: str) -> list[str]:
    try:
        return msgspec.json.decode(tests, type=list[str]) if isinstance(tests, str) else tests
    except ValueError:
        raise ValueError(f"{column}: expected a list of tests' names, or one written as JSON") from None


def check_gradable(row: Row) -> None:
    from swebench.harness.constants import END_TEST_OUTPUT, START_TEST_OUTPUT, EvalType
    from swebench.harness.log_parsers import PARSER_REGISTRY

    if (parser := _parser(row)) not in PARSER_REGISTRY:
        raise ValueError(f"log_parser: the swebench package has no parser {parser!r:.80}; leave the row out")
    if row.eval_type and row.eval_type not in [each.value for each in EvalType]:
        raise ValueError(f"eval_type: expected {' or '.join(each.value for each in EvalType)}")
    if row.eval_script:
        if START_TEST_OUTPUT not in row.eval_script or END_TEST_OUTPUT not in row.eval_script:
            raise ValueError(f"eval_script: it must print `{START_TEST_OUTPUT}` and `{END_TEST_OUTPUT}`")
    elif not (row.install_config and row.install_config.test_cmd and row.test_patch):
        raise ValueError("install_config.test_cmd and test_patch: the row needs both; leave it out")


class RowGrader:
    def __init__(self, row: Row) -> None:
        from swebench.harness.constants import START_TEST_OUTPUT
        from swebench.harness.utils import make_test_spec

        self._spec = make_test_spec(
            {
                "instance_id": row.instance_id,
                "image": row.image,
                "repo": row.repo or "",
                "version": str(row.version),
                "FAIL_TO_PASS": row.fail_to_pass,
                "PASS_TO_PASS": row.pass_to_pass,
                "log_parser": _parser(row),
                "eval_type": row.eval_type or "pass_and_fail",
                "eval_script": row.eval_script or _rebench_script(row),
            }
        )
        # The script prints the agent's diff before it runs the tests, and a diff can spell out a whole log.
        self._mark = secrets.token_hex(12)
        self.script: str = self._spec.eval_script.replace(START_TEST_OUTPUT, self._mark + START_TEST_OUTPUT)

    def resolved(self, log: bytes) -> bool:
        from swebench.harness.grading import get_eval_report

        name = self._spec.instance_id
        lines = log.decode(errors="replace").partition(self._mark)[2].split("\n")
        # Some parsers take quadratic time on a long line, and would hold up every episode of the worker.
        width = None if "json" in self._spec.log_parser else _MAX_LINE
        with tempfile.NamedTemporaryFile("w", errors="replace") as file:
            file.writelines(f"{line[:width]}\n" for line in lines)
            file.flush()
            try:
                report = get_eval_report(
                    self._spec, {"instance_id": name, "model_patch": ""}, file.name, False
                )
            except (LookupError, ValueError):  # The agent's code can print lines that trip a parser.
                return False
        return bool(report[name]["resolved"])


def _parser(row: Row) -> str | None:
    return row.log_parser or (row.install_config.log_parser if row.install_config else None)


def _rebench_script(row: Row) -> str:
    """The agent's changes to the test patch's files are never carried over, so none has to be reset."""
    from swebench.harness.constants import END_TEST_OUTPUT, NON_TEST_EXTS, START_TEST_OUTPUT

    config, patch = row.install_config or InstallConfig(), row.test_patch or ""
    files = [path for path in patched_paths(patch, "b") if not path.endswith(tuple(NON_TEST_EXTS))]
    if row.repo == "django/django":  # Its runner takes modules.
        files = [path.removeprefix("tests/").removesuffix(".py").replace("/", ".") for path in files]
    *before, command = _listed(config.test_cmd)
    end = f"END_{secrets.token_hex(8)}"
    return "\n".join(
        [
            _ACTIVATE,
            *(config.eval_commands or []),
            *_listed(config.install),
            "cd /testbed",
            f"git apply -v - <<'{end}' || exit\n{patch}\n{end}",
            *before,
            f": '{START_TEST_OUTPUT}'",
            f"{command} {shlex.join(files)}",
            "true",  # SWE-rebench reads no exit code, which a floor on coverage can make 1 with all passed.
            f": '{END_TEST_OUTPUT}'",
        ]
    )


def _listed(commands: str | list[str] | None) -> list[str]:
    return [commands] if isinstance(commands, str) else commands or []
