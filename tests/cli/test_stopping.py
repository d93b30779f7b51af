"""What a local run leaves behind when it is stopped early. tests/run stops it in training."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from leanagentrl.run.interrupts import STOPPED
from tests.support.runs import Run, command_line, heed_ctrl_c, is_alive, write_job

SWEPT = """
import subprocess, time
from leanagentrl.run.sweeper import swept_folder
with swept_folder("MARK") as folder:
    (folder / "file").touch()
    ours, apart = (subprocess.Popen(["sleep", "60"], start_new_session=own) for own in (False, True))
    print(folder, ours.pid, apart.pid, flush=True)
    time.sleep(60)
"""
DOWNLOADING = """
import time
from concurrent.futures import ThreadPoolExecutor
from leanagentrl.run import interrupts
interrupts._GRACE_SECONDS = 0.1
with interrupts.stopping_promptly(), ThreadPoolExecutor() as threads:
    download = threads.submit(time.sleep, 3600)
    print(flush=True)
    download.result()
"""
HALF_STARTED = """
import atexit, os, signal, time
from leanagentrl.run import interrupts
with interrupts.stopping_promptly():
    atexit.register(os.kill, os.getpid(), signal.SIGKILL)
    print(flush=True)
    time.sleep(3600)
"""


def started(program):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", program], text=True, preexec_fn=heed_ctrl_c, **pipes)


def test_after_a_kill_the_folder_and_the_runs_own_processes_go():
    with started(SWEPT) as process, subprocess.Popen(["sleep", "60"]) as stranger:
        folder, *pids = process.stdout.readline().split()
        ours, apart = (psutil.Process(int(pid)) for pid in pids)
        process.kill()
        deadline = time.monotonic() + 30
        while Path(folder).exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        left = (Path(folder).exists(), is_alive(ours), is_alive(apart), stranger.poll() is None)
        apart.kill()
        stranger.kill()
    assert left == (False, False, True, True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_download_in_another_thread_does_not_hold_up_the_stop(stop):
    with started(DOWNLOADING) as process:
        process.stdout.readline()
        process.send_signal(stop)
        try:
            assert (process.wait(30), process.stderr.read().strip()) == (130, STOPPED)
        finally:
            process.kill()


def test_a_library_that_was_cut_short_as_it_started_cannot_crash_the_exit():
    with started(HALF_STARTED) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130


def test_ray_starts_on_loopback_without_torch_and_ctrl_c_then_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER")  # As a user would not have it.
    run = Run(write_job(tmp_path), tmp_path / "run")
    with run.started():
        run.reach(lambda: any("raylet" in command_line(each) for each in run.note_descendants()))
        scratch = Path(run.child("raylet").environ()["LARL_SCRATCH"])
        assert scratch.parent in (Path(tempfile.gettempdir()), Path("/tmp"))
        assert "--node_ip_address=127.0.0.1" in run.child("raylet").cmdline()
        assert not any("libtorch" in each.path for each in run.process.memory_maps())
        assert any(scratch.glob("session_*/logs"))
        run.process.send_signal(signal.SIGINT)
    assert (run.process.returncode, scratch.exists()) == (130, False)
    assert run.log.read_text().splitlines()[-2:] == ["Starting Ray and the job's processes", STOPPED]
