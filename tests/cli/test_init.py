import pytest

from leanagentrl.cli.init import init
from leanagentrl.errors import InputError
from tests.support.jobs import DEMO


def test_the_starter_is_the_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    init()
    assert (tmp_path / "job.yaml").read_bytes() == DEMO.read_bytes()
    assert capsys.readouterr().out.endswith("larl run job.yaml\n")


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("mine", "exists"), ("link", "exists"), (".", "is a folder"), ("no/job.yaml", "cannot be written")],
)
def test_nothing_is_written_over(tmp_path, name, complaint):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "link").symlink_to("nowhere")
    with pytest.raises(InputError, match=complaint):
        init(tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "mine"]
    assert (tmp_path / "mine").read_text() == "mine"
