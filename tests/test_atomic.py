import io
import os

import pytest

from densefit.atomic import replacing


def write(path, content, then=lambda: None):
    with replacing(path) as file:
        file.write(content)
        then()


def test_old_content_stays_until_the_block_ends(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    with replacing(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"
    assert list(tmp_path.iterdir()) == [path]


def test_interruption_and_full_disk_leave_the_old_file(tmp_path, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "a"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        write(path, b"new", interrupt)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write(path, b"new")
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_permissions_are_normal_or_kept(tmp_path):
    normal, path = tmp_path / "normal", tmp_path / "a"
    normal.touch()
    write(path, b"1")
    assert path.stat().st_mode == normal.stat().st_mode
    path.chmod(0o600)
    write(path, b"2")
    assert path.stat().st_mode & 0o777 == 0o600


def test_link_keeps_pointing_at_the_file(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "a")
    write(tmp_path / "link", b"new")
    assert (tmp_path / "a").read_bytes() == b"new"


def test_writer_may_close_the_file(tmp_path):
    with replacing(tmp_path / "a") as file, io.TextIOWrapper(file, "utf-8") as text:
        text.write("new")
    assert (tmp_path / "a").read_text() == "new"


def test_missing_folder_is_reported_with_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.model'"):
        write(tmp_path / "nowhere" / "model", b"")
