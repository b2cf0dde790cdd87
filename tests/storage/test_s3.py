import os
import threading

import pytest

from ddray import storage
from ddray.errors import StorageError
from ddray.storage import blocks, s3_requests
from tests.commands import run_ddray
from tests.minio import KEY, SECRET, running_minio
from tests.videos import make_video, numbered_images


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(params=["local", "s3"])
def root(request, tmp_path):
    return str(tmp_path) if request.param == "local" else request.getfixturevalue("minio").new_bucket()


def test_both_kinds_of_storage_behave_alike(root, tmp_path_factory):
    odd, deep = f"{root}/set/a[1]*é ?.mp4", f"{root}/set/p1/b.mp4"
    storage.write_bytes(odd, b"0123456789")
    storage.write_bytes(f"{root}/set/.half{storage.PARTIAL_SUFFIX}", b"0")
    storage.write_bytes(f"{root}/set-2/c.mp4", b"")
    (local := tmp_path_factory.mktemp("local") / "b").write_bytes(b"abc")
    storage.copy_in(local, deep)

    assert storage.list_files(f"{root}/set") == [storage.file_info(odd), storage.file_info(deep)]
    assert storage.list_folder(f"{root}/set") == ([storage.file_info(odd)], {"p1"})
    assert storage.read_each(storage.read_bytes, [deep, odd] * 20) == [b"abc", b"0123456789"] * 20
    with storage.open_file(odd) as file:
        assert (file.seek(0, os.SEEK_END), file.seek(7), file.read(5), file.read(1)) == (10, 7, b"789", b"")
    assert [storage.is_folder(path) for path in (root, f"{root}/set", odd)] == [True, True, False]

    stamp = storage.file_info(odd).stamp
    storage.write_bytes(odd, b"9876543210")
    assert storage.file_info(odd).stamp != stamp
    storage.remove(odd)
    storage.remove(odd)
    assert not storage.exists(odd)
    for no_folder in (odd, deep):
        assert (storage.list_files(no_folder), storage.list_folder(no_folder)) == ([], ([], set()))
    for read in (storage.read_bytes, storage.file_info, storage.open_file):
        with pytest.raises(FileNotFoundError):
            read(odd)


def test_reads_and_writes_outlast_an_outage(minio):
    path, content = f"{minio.new_bucket()}/video.mp4", os.urandom(3 * blocks.SMALL_FILE_BYTES)
    storage.write_bytes(path, content)
    with storage.open_file(path) as file:
        start = file.read(10)
        minio.kill()
        threading.Timer(1, minio.start).start()
        actions = {"read": file.read, "exists": lambda: storage.exists(path)}
        actions["write"] = lambda: storage.write_bytes(f"{path}.copy", start)
        rest, exists, _ = storage.read_each(lambda name: actions[name[5:]](), [f"s3://{name}" for name in actions])
    assert (start + rest, exists, storage.read_bytes(f"{path}.copy")) == (content, True, start)


def test_a_long_outage_is_never_taken_for_a_missing_file(minio, monkeypatch):
    path = f"{minio.new_bucket()}/folder"
    monkeypatch.setattr(s3_requests, "PATIENCE_S", 0)
    minio.kill()
    try:
        for ask in (storage.exists, storage.is_folder, storage.list_files, storage.list_folder, storage.read_bytes):
            with pytest.raises(StorageError, match="S3 did not answer"):
                ask(path)
    finally:
        minio.start()


@pytest.mark.parametrize("path", ["s3://no-such-bucket", "s3://no-such-bucket/a/b"])
def test_a_missing_bucket_is_named(minio, path):
    for ask in (storage.exists, storage.list_files, storage.list_folder, storage.read_bytes, storage.remove):
        if path.endswith("/b") or ask not in (storage.read_bytes, storage.remove):
            with pytest.raises(StorageError, match='There is no bucket "no-such-bucket"'):
                ask(path)


def test_wrong_credentials_and_a_missing_bucket_end_a_command_with_one_line(no_cluster, minio, tmp_path):
    bucket, video = minio.new_bucket(), make_video(tmp_path / "clip.mp4", numbered_images(3)).path
    wrong = {"AWS_SECRET_ACCESS_KEY": "not-the-secret"}
    for arguments, environment, status, words in [
        ([f"{bucket}/videos"], wrong, 1, "refused the credentials for"),
        ([video, "--store", "s3://no-such-bucket/store"], {}, 2, 'no bucket "no-such-bucket"'),
        ([video, "--store", f"s3://{KEY}:{SECRET}@bucket/store"], {}, 2, "holds credentials"),
    ]:
        (line,) = run_ddray("extract", *arguments, env=environment, expect=status).stderr.splitlines()
        assert words in line
        assert not any(secret in line for secret in (KEY, SECRET, *wrong.values()))
