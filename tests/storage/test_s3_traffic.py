import hashlib
import io
import random
import zipfile
from itertools import count

import numpy as np
import pytest
import s3fs

from ddray import storage
from ddray.datasets.documents import read_zipped_xml
from ddray.extractors.inventory import identify
from ddray.settings import Camera, Settings
from ddray.storage import blocks, hashing, s3
from ddray.video.decode import decode_chunk
from ddray.video.source import content_id
from tests.minio import running_minio
from tests.storage.amazon import amazon_before
from tests.videos import make_video, source_of


@pytest.fixture(scope="module")
def amazon(tmp_path_factory):
    with (
        running_minio(tmp_path_factory.mktemp("minio")) as minio,
        amazon_before(minio) as proxy,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("AWS_ENDPOINT_URL", proxy.url)
        s3fs.S3FileSystem.clear_instance_cache()
        proxy.bucket = minio.new_bucket()
        yield proxy


def test_a_long_video_is_fetched_about_twice(amazon, tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(360, 64, 96, 3), dtype=np.uint8)
    local = make_video(tmp_path / "a.mp4", noise, 1, options={"preset": "ultrafast", "crf": "5", "g": "4"})
    storage.copy_in(local.path, path := f"{amazon.bucket}/a.mp4")
    source, amazon.sent_bytes = source_of(path), 0
    monkeypatch.setattr(blocks, "KEPT_BYTES", source.size // 8)  # as for a file that is too large to keep

    identity = identify(Settings(), source)
    frames = 0
    for worker in range(2):
        monkeypatch.setattr(blocks, "recent_blocks", blocks.RecentBlocks())
        frames += sum(len(list(decode_chunk(source, Camera(), identity.info, n))) for n in range(worker, 12, 2))
    assert (frames, identity.content_id) == (360, content_id(local))
    assert 2 < amazon.sent_bytes / source.size < 2.5


def test_a_replaced_object_is_read_afresh(amazon):
    for content in (b"first", b"other"):
        storage.write_bytes(path := f"{amazon.bucket}/replaced", content)
        with storage.open_file(path) as file:
            assert file.read() == content


@pytest.mark.parametrize("ask", [storage.list_files, lambda folder: storage.list_folder(folder)[0]])
def test_a_busy_answer_repeats_only_its_page(amazon, monkeypatch, ask):
    paths = [f"{amazon.bucket}/many/{number}" for number in range(5)]
    for path in paths:
        storage.write_bytes(path, b"0")
    requests = count(1)
    monkeypatch.setattr(s3, "PAGE_KEYS", 2)
    monkeypatch.setattr(amazon, "refuse", lambda _: (503, "SlowDown") if next(requests) == 3 else None)
    assert [file.path for file in ask(f"{amazon.bucket}/many")] == paths
    assert next(requests) == 5


@pytest.mark.parametrize("seed", range(5))
def test_any_reads_give_the_files_bytes_and_its_hash(monkeypatch, seed):
    rng = random.Random(seed)
    content = rng.randbytes(rng.randrange(1, 3000))
    for name, size in {
        "SMALL_FILE_BYTES": 50,
        "SMALLEST_BLOCK_BYTES": 7,
        "MOST_AHEAD_BYTES": 60,
        "KEPT_BYTES": 200,
    }.items():
        monkeypatch.setattr(blocks, name, size)
    monkeypatch.setattr(hashing, "BLOCK_BYTES", 100)
    remote = blocks.BlockFile(object(), len(content), lambda start, count: content[start : start + count])
    file, plain = hashing.HashingFile(remote), io.BytesIO(content)
    for _ in range(100):
        place, size = max(0, plain.tell() + rng.choice([0, 0, 30, -200, 500])), rng.choice([0, 1, 40, 300])
        assert (file.seek(place), file.read(size)) == (plain.seek(place), plain.read(size))
    assert file.digest() == hashlib.sha256(content).hexdigest()


def test_a_short_answer_is_not_taken_for_the_end():
    answers = iter([b"abc", b"abcdef"])
    file = blocks.BlockFile(object(), 6, lambda *_: next(answers))
    with pytest.raises(OSError, match="wrong length"):
        hashing.HashingFile(file).digest()
    assert file.read() == b"abcdef"


def test_an_archive_is_not_fetched_for_its_index(amazon):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("frames", bytes(2 << 20))
        archive.writestr("a.xml", "<a/>")
    storage.write_bytes(path := f"{amazon.bucket}/a.zip", content.getvalue())
    amazon.sent_bytes = 0
    assert read_zipped_xml(path, "a.xml").tag == "a"
    assert amazon.sent_bytes < 100_000
