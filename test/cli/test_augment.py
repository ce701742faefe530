"""What `lidar-sim augment` refuses. The tests of each file format are in test/io."""

from pathlib import Path

import pytest
from support.clouds import FOG_OPTION, random_points


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["none.bin", "-o", "b.bin"], "does not exist"),
        (["a.bin", "-o", "a.bin", "--overwrite"], "is the input"),
        (["a.bin", "-o", "b.pcd"], "keeps its format"),
        (["a.bin", "-o", "cut.bin"], "--overwrite"),
        (["cut.bin", "-o", "b.bin"], "cut.bin.*size"),
        (["bad.pcd", "-o", "b.pcd"], "bad.pcd"),
        ([".", "-o", "../elsewhere"], "bad.mcap"),
        (["a.bin", "-o", "b.bin", "--shadow", "model"], "no effect"),
        (["bad.mcap", "-o", "b.mcap"], "bad.mcap"),
    ],
)
def test_bad_input_gets_one_line(words, cause, cli, tmp_path):
    files = {
        "a.bin": bytes(32),
        "cut.bin": bytes(30),
        "bad.pcd": b"hello",
        "bad.mcap": b"hello, this is no bag at all",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SystemExit, match=f"^error: .*{cause}[^\n]*$"):
        cli("augment", *words, "--rain", 1)
    assert not (tmp_path.parent / "elsewhere").exists()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_an_earlier_runs_scans_are_not_mixed_in(cli):
    Path("in").mkdir()
    for name in ("0.bin", "1.bin"):
        random_points().tofile(f"in/{name}")
    cli("augment", "in", "--snow", 2, "-o", "out")
    Path("in/1.bin").unlink()
    with pytest.raises(SystemExit, match=r"1\.bin is from another run"):
        cli("augment", "in", *FOG_OPTION, "-o", "out", "--overwrite")
