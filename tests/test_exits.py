"""How the command ends: its exit codes, and what it leaves behind."""

import os
import signal
import subprocess
import sys
import time

import pytest
from cli import command

needs_signals = pytest.mark.skipif(os.name != "posix", reason="The signals are those of POSIX")


@pytest.mark.parametrize("kind", [ValueError, TypeError, OSError, KeyError])
@pytest.mark.parametrize(
    "place", ["shufflewise._cli.columns.read_numbers", "shufflewise._cross.measure"]
)
def test_a_bug_of_ours_is_not_called_bad_input(file, monkeypatch, kind, place):
    def fail(*_):
        raise kind("oops")

    monkeypatch.setattr(place, fail)
    arguments = ("run", file, "--target", "y", "--model", "linear")
    done = command(*arguments)
    assert (done.code, done.out) == (1, "")
    assert "SHUFFLEWISE_TRACEBACK" in done.err
    monkeypatch.setenv("SHUFFLEWISE_TRACEBACK", "1")
    with pytest.raises(kind, match="oops"):
        command(*arguments)


def interrupt():
    signal.raise_signal(signal.SIGINT)


def as_another_error():
    try:
        interrupt()
    except KeyboardInterrupt:
        raise ImportError("initialisation failed") from None


def in_a_destructor():
    type("Doomed", (), {"__del__": lambda _: interrupt()})()
    for _ in range(500):
        time.sleep(0.01)
    print("The interrupt was lost")


@pytest.mark.parametrize("stop", [interrupt, as_another_error, in_a_destructor])
def test_ctrl_c_during_a_read(file, tmp_path, monkeypatch, stop):
    monkeypatch.setattr("shufflewise._cli.columns.read_numbers", lambda *_: stop())
    done = command("run", file, "--target", "y", "--out", tmp_path / "out.csv")
    assert (done.code, done.out, done.err.strip()) == (130, "", "")
    assert list(tmp_path.iterdir()) == [file]


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_nothing_behind(frame, file, tmp_path, name):
    frame.to_csv(file, index=False, encoding="utf-16")
    options = ["--target=y", "--repeats=90000", "--engine=plain", "--out", tmp_path / "out.csv"]
    with subprocess.Popen(
        [sys.executable, "-m", "shufflewise", "run", file, *options],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as process:
        next(line for line in process.stderr if line.startswith("Regression"))
        process.send_signal(number := getattr(signal, name))
        assert "Traceback" not in process.stderr.read()
        assert process.wait(60) == 128 + number
    assert list(tmp_path.iterdir()) == [file]
