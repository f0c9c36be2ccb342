import joblib
import pytest

import shufflewise as sw
from shufflewise._utils.arguments import import_extra
from shufflewise._utils.errors import BadInput, MissingExtra
from shufflewise._utils.threads import allowed, threads
from shufflewise._utils.writing import replacing, require_writable


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 6), (2, 2), (9, 6), (-2, 5), (-9, 1)])
def test_threads_stay_within_the_cores_and_the_users_limits(monkeypatch, n_jobs, expected):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "6,2")
    with threads(n_jobs):
        assert allowed.get() == expected
    assert allowed.get() == 1


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    def write(text, error=None):
        with replacing(path) as draft:
            draft.write_text(text)
            if error:
                raise error

    path = tmp_path / "page.html"
    write("first")
    path.chmod(0o600)
    mode = path.stat().st_mode
    with pytest.raises(KeyboardInterrupt):
        write("half", KeyboardInterrupt)
    assert path.read_text() == "first"
    write("second")
    assert (path.read_text(), path.stat().st_mode) == ("second", mode)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("name", "why"), [(".", "not an ordinary"), ("no/page", "No such file")])
def test_a_path_that_cannot_be_written_is_refused(tmp_path, name, why):
    with pytest.raises(BadInput, match=why):
        require_writable(tmp_path / name)


def test_a_missing_package_names_its_extra():
    with pytest.raises(MissingExtra, match=r"shufflewise\[stocks\]"):
        import_extra("a_package_that_nobody_has", "stocks")


def test_every_public_name_is_listed_and_loads():
    assert [getattr(sw, name).__name__ for name in dir(sw)] == sw.__all__
    assert sw.__version__[0].isdigit()
