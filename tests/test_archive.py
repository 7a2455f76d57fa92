import numpy as np
import pytest
import safetensors.numpy

from densefit import archive
from densefit.archive import ModelFileError, read_archive, write_archive

STATE = {
    "text": "é\n",
    "values": [None, True, 2**70, 0.1, float("inf")],
    "layers": [{"w": np.arange(6.0).reshape(2, 3).T}, np.array(3, ">i2")],
    "empty": np.zeros((0, 2), np.float32),
    "mask": np.array([True, False]),
}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "m", STATE)
    return tmp_path / "m"


def test_round_trip(path):
    state = read_archive(path)
    np.testing.assert_equal(state, STATE)
    assert state["layers"][1].shape == ()
    assert state["empty"].dtype == np.float32
    assert state["layers"][0]["w"].flags.writeable


def test_same_state_gives_same_bytes(path):
    before = path.read_bytes()
    write_archive(path, dict(reversed(STATE.items())))
    assert path.read_bytes() == before


def test_every_altered_byte_and_truncation_is_refused(path):
    content = path.read_bytes()
    for position in range(len(content)):
        altered = bytearray(content)
        altered[position] ^= 1 << position % 8
        for damaged in (altered, content[:position]):
            path.write_bytes(damaged)
            with pytest.raises(ModelFileError):
                read_archive(path)


def test_foreign_and_newer_files_are_refused(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", 2)
        write_archive(path, STATE)
    with pytest.raises(ModelFileError, match="Upgrade densefit"):
        read_archive(path)
    for content in (safetensors.numpy.save({"w": np.ones(2)}), b"a,b\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match="not a densefit model"):
            read_archive(path)


@pytest.mark.parametrize(
    "header",
    [b"[]", b"[" * 100_000, b'{"state":3,"arrays":[]}', b'{"state":{"a":null},"arrays":[["a"]]}'],
    ids=["list", "deep", "number", "absent array"],
)
def test_malformed_header_with_a_right_checksum_is_refused(path, header):
    tensors = {"header": np.frombuffer(header, np.uint8)}
    tensors["checksum"] = np.frombuffer(archive._checksum(tensors), np.uint8)
    path.write_bytes(safetensors.numpy.save(tensors, metadata={"densefit": "1"}))
    with pytest.raises(ModelFileError, match="malformed"):
        read_archive(path)


@pytest.mark.parametrize("state", [{"a": np.array(["x"])}, {"a": {1: 2}}, {"a": object()}])
def test_state_that_would_not_come_back_is_refused(path, state):
    with pytest.raises(TypeError, match="can be saved"):
        write_archive(path, state)
