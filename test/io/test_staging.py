"""Output appears whole or not at all."""

import pytest

from lidar_sim_ros.io.staging import staged


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fail():
        with staged(tmp_path / "out", overwrite=True) as temporary:
            temporary.write_text("half")
            raise OSError("disk full")

    (tmp_path / "out").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        fail()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
