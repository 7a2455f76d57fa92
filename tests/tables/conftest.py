import pytest

from densefit.tables import TableError, read_table


@pytest.fixture
def save(tmp_path):
    """Write text or bytes, unchanged, to a file."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    """Read CSV text into a dict of lists."""
    return lambda text, **options: read_table(save(text), **options).to_pydict()


@pytest.fixture
def read_cells(read):
    """Read cells as the column "x", beside a column of names."""

    def read_cells(cells, separator=",", **options):
        lines = [f'name{i}{separator}"{cell}"' for i, cell in enumerate(cells)]
        return read("\n".join([f"name{separator}x", *lines]), header=True, **options)["x"]

    return read_cells


@pytest.fixture
def refusal():
    """The TableError that a call raises."""

    def refusal(function, *args, **options):
        with pytest.raises(TableError) as caught:
            function(*args, **options)
        assert "\n" not in str(caught.value)
        return caught.value

    return refusal


@pytest.fixture
def small_chunks(monkeypatch):
    """Make a stream of a few thousand rows take several chunks."""
    monkeypatch.setattr("densefit.tables.rows.CHUNK_CELLS", 4096)
