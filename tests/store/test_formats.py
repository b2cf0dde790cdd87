import subprocess
import sys
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ddray.errors import DamagedFileError, InputError
from ddray.store.files import FolderKind, read_arrays, read_table, write_arrays, write_table
from ddray.store.store import Store


@pytest.mark.parametrize(
    ("write", "read", "wrap"), [(write_table, read_table, pa.table), (write_arrays, read_arrays, dict)]
)
def test_a_flipped_bit_or_a_missing_end_is_noticed(tmp_path, write, read, wrap):
    path, values = tmp_path / "file", np.random.default_rng(0).random(5000)
    write(str(path), wrap({"values": values}))
    np.testing.assert_array_equal(read(str(path))["values"], values)
    whole = path.read_bytes()
    for damaged in (whole[:9000] + bytes([whole[9000] ^ 1]) + whole[9001:], whole[:-100], b""):
        path.write_bytes(damaged)
        with pytest.raises(DamagedFileError):
            read(str(path))


@pytest.mark.parametrize(
    ("write", "read", "plain_read", "wrap"),
    [(write_table, read_table, pq.read_table, pa.table), (write_arrays, read_arrays, np.load, dict)],
)
def test_no_flipped_bit_changes_what_is_read_and_other_programs_open_the_file(tmp_path, write, read, plain_read, wrap):
    def as_lists(columns):
        return {name: np.asarray(columns[name]).tolist() for name in getattr(columns, "column_names", columns)}

    path, content = tmp_path / "file", {"first": [0.5, 1.5], "second": [2, 3]}
    write(str(path), wrap(content))
    assert as_lists(plain_read(path)) == content
    whole = path.read_bytes()
    for place, byte in enumerate(whole):
        path.write_bytes(whole[:place] + bytes([byte ^ 1]) + whole[place + 1 :])
        with suppress(DamagedFileError):
            assert as_lists(read(str(path))) == content


def test_a_stores_damaged_marker_is_written_again_but_another_programs_file_is_not(tmp_path):
    (marker := tmp_path / "store.json").write_text('{"shop": 1}')
    with pytest.raises(InputError, match="not written by ddray"):
        Store.open(str(tmp_path))
    (tmp_path / "index").mkdir()
    marker.write_bytes(bytes(24))
    Store.open(str(tmp_path))
    assert "format_version" in marker.read_text()


def test_pickled_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "model.npz", weights=np.array([{"runs": "code"}]))
    with pytest.raises(DamagedFileError):
        read_arrays(str(tmp_path / "model.npz"))


def test_a_newer_format_is_refused_by_name(tmp_path):
    FolderKind("run", version=2).write_marker(str(tmp_path / "run.json"), {})
    with pytest.raises(InputError, match="format version 2, and this ddray reads up to 1"):
        FolderKind("run", version=1).read(str(tmp_path))


def test_a_large_table_is_written_and_read_in_little_more_memory_than_it_fills(tmp_path):
    # Arrow counts its peak for the whole process.
    script = """
import numpy as np, pyarrow as pa
from ddray.store import arrays_table, files
files.ROW_GROUP_BYTES = 1 << 20
clips = np.random.default_rng(0).integers(0, 9, (32, 8, 1 << 15)).astype(np.float16)
files.write_table("file", arrays_table.to_table([("clip", "vgg16", clip) for clip in clips], np.float16))
assert np.array_equal([array for *_, array in arrays_table.from_table(files.read_table("file"))], clips)
print(pa.default_memory_pool().max_memory() / clips.nbytes)
"""
    peak = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout
    assert float(peak) < 2
