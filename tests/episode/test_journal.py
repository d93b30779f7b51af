import os
from pathlib import Path

from leanagentrl.episode.journal import GroupRecord, write_group
from leanagentrl.episode.trace import Trace
from leanagentrl.episode.verdicts import GroupVerdict


def test_a_record_is_on_the_disk_before_it_has_its_name(tmp_path, monkeypatch):
    """Or a power cut could leave an empty one, which every restart would take for a finished evaluation."""
    path, synced_unnamed = tmp_path / "group.json", []

    def fsync(descriptor):
        if not path.exists():
            synced_unnamed.append(Path(f"/proc/self/fd/{descriptor}").read_bytes())

    monkeypatch.setattr(os, "fsync", fsync)
    record = GroupRecord("task", 0, 0, [0], [], GroupVerdict(True, []), [[]])
    write_group(path, record, [Trace.of_context([1])])
    assert path.read_bytes() in synced_unnamed
