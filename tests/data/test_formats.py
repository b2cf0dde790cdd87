import numpy as np
import pyarrow as pa
import pytest

from ddray.data.formats import Format, read_arrays, read_table, write_arrays, write_table
from ddray.errors import DamagedFileError, InputError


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


def test_pickled_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "model.npz", weights=np.array([{"runs": "code"}]))
    with pytest.raises(DamagedFileError):
        read_arrays(str(tmp_path / "model.npz"))


def test_a_newer_format_is_refused_by_name(tmp_path):
    Format("run", version=2).finish(str(tmp_path), {})
    with pytest.raises(InputError, match="format version 2, and this ddray reads up to 1"):
        Format("run", version=1).read(str(tmp_path))
