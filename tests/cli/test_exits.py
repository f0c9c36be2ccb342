"""How the command ends: its exit codes, and what it leaves behind."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support import command

needs_posix = pytest.mark.skipif(
    os.name != "posix", reason="It needs the signals and limits of POSIX"
)


@pytest.mark.parametrize("kind", [ValueError, TypeError, OSError, KeyError])
@pytest.mark.parametrize(
    "place",
    ["shufflewise._files.columns.refuse_totals", "shufflewise._folds.plan.measure_held_out"],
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
    monkeypatch.setattr("shufflewise._files.columns.refuse_totals", lambda *_: stop())
    done = command("run", file, "--target", "y", "--out", tmp_path / "out.csv")
    assert (done.code, done.out, done.err.strip()) == (130, "", "")
    assert list(tmp_path.iterdir()) == [file]


@needs_posix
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


@needs_posix
@pytest.mark.parametrize("name", ["kept.csv", "kept.xlsx"])
def test_a_failed_write_names_its_file_and_leaves_the_old_one(file, tmp_path, name):
    (out := tmp_path / name).write_text("old")
    on_a_full_disk = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); "
        "import shufflewise.__main__"
    )
    arguments = ["select", file, "--target=y", "--model=linear", "--out", out]
    done = subprocess.run(
        [sys.executable, "-B", "-c", on_a_full_disk, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, out.read_text()) == (1, "old")
    assert f"{out} cannot be written" in done.stderr
    assert set(tmp_path.iterdir()) == {file, out}
