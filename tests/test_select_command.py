"""The `select` command."""

from cli import command


def test_select_keeps_every_other_value_as_it_was(frame, tmp_path):
    frame = frame.assign(
        code=[f"{i:05}x" for i in frame.index], a=frame.a.map("{:.4f}".format).str.replace(".", ",")
    )
    frame = frame.assign(
        b=frame.b.replace("up", " größer "), y=frame.y.astype(str).mask(frame.index == 5, "n/a")
    )
    (source := tmp_path / "in.csv").write_bytes(frame.to_csv(index=False, sep=";").encode("cp1252"))
    done = command(
        "select",
        source,
        "--target",
        "y",
        "--model",
        "linear",
        "--threshold",
        0.005,
        "--out",
        tmp_path / "out.csv",
    )
    assert 'Removed 2 of 5 features: "d", "same".' in done.out
    assert "r2 before: 0.8" in done.out
    assert (tmp_path / "out.csv").read_bytes() == frame.drop(columns=["d", "same"]).to_csv(
        index=False, sep=";"
    ).encode("cp1252")
