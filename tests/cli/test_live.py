from rich.console import Console

from leanagentrl.cli.live import LiveView
from tests.support.jobs import make_job


def test_a_result_reaches_its_pipe_while_the_bar_is_on_a_terminal(capsys):
    view = LiveView(make_job(), Console(stderr=True, force_terminal=True))
    view.start(0)
    print("{}")
    view.progress.stop()
    assert capsys.readouterr().out == "{}\n"
