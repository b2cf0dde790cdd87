"""Credentials that stop working fail the job, and an object that is forbidden fails alone."""

import os
from itertools import count
from pathlib import Path

import pytest
import s3fs

from ddray import storage
from ddray.datasets.forms import read_inputs
from ddray.errors import StorageError, VideoError
from ddray.extractors.inventory import identify
from ddray.report.formats import render
from ddray.settings import DatasetSettings, Settings
from ddray.storage import blocks
from ddray.video.track import open_reader
from tests.commands import run_ddray
from tests.minio import KEY, SECRET, running_minio
from tests.report.made_up_runs import answer, illustrated, run_of
from tests.storage.amazon import DENIED, EXPIRED, amazon_before, from_the_first
from tests.videos import make_video, numbered_images

CAUSES = [(EXPIRED, r"have expired \(ExpiredToken\)"), (DENIED, "have been revoked")]
READS = (storage.exists, storage.file_info, storage.open_file, storage.read_bytes)


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def amazon(minio, monkeypatch):
    with amazon_before(minio) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        s3fs.S3FileSystem.clear_instance_cache()
        yield proxy


@pytest.fixture
def video(minio, tmp_path):
    path = f"{minio.new_bucket()}/videos/a.mp4"
    minio.files.pipe(path, Path(make_video(tmp_path / "a.mp4", numbered_images(90)).path).read_bytes())
    return path


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        *CAUSES,
        ((400, "TokenRefreshRequired"), "have expired"),
        ((403, "InvalidAccessKeyId"), "refused the credentials"),
    ],
)
def test_every_kind_of_read_names_the_credentials(amazon, video, refusal, cause):
    amazon.refuse = lambda request: refusal
    for path in (video, os.path.dirname(video), video.removesuffix("/videos/a.mp4")):
        for ask in (storage.is_folder, storage.list_files, storage.list_folder, *(READS if path == video else ())):
            with pytest.raises(StorageError, match=cause):
                ask(path)


def test_writes_name_expired_credentials(amazon, video):
    amazon.refuse = lambda request: EXPIRED
    for ask in (storage.remove, lambda path: storage.write_bytes(path, b"0"), lambda p: storage.copy_in(__file__, p)):
        with pytest.raises(StorageError, match="have expired"):
            ask(video)


@pytest.mark.parametrize(("refusal", "cause"), CAUSES)
def test_the_middle_of_a_stream_is_not_taken_for_its_end(amazon, minio, video, refusal, cause):
    minio.files.pipe(video, bytes(3 * blocks.SMALL_FILE_BYTES))

    def read(conclusion):
        amazon.refuse = lambda request: None
        with open_reader(video) as reader:
            assert reader.read(10) == bytes(10)
            amazon.refuse = lambda request: refusal
            if not reader.read(2 * blocks.SMALL_FILE_BYTES) and conclusion:
                raise conclusion

    for conclusion in (None, VideoError("the file is empty.")):
        with pytest.raises(StorageError, match=cause):
            read(conclusion)


@pytest.mark.parametrize(("refusal", "cause"), CAUSES)
@pytest.mark.parametrize("kind", ["video", "images"])
def test_no_request_of_listing_probing_or_hashing_blames_the_input(
    amazon, minio, video, kind, refusal, cause, monkeypatch
):
    folder = os.path.dirname(video)
    if kind == "images":
        minio.files.rm(video)
        minio.files.pipe({f"{folder}/{number}.pgm": b"P5 16 16 255 " + bytes(256) for number in (1, 2)})

    def identified():
        monkeypatch.setattr(blocks, "recent_blocks", blocks.RecentBlocks())
        (source,) = read_inputs(folder, DatasetSettings()).sources
        return identify(Settings(), source)

    requests = []
    amazon.refuse = requests.append
    assert identified().info.frame_count == (90 if kind == "video" else 2)
    for allowed in range(len(requests)):
        numbers = count()
        amazon.refuse = lambda request, numbers=numbers, allowed=allowed: next(numbers) >= allowed and refusal
        with pytest.raises(StorageError, match=cause):
            identified()


def test_a_forbidden_object_is_that_objects_fault(amazon, video):
    amazon.refuse = lambda request: request.path.endswith("/a.mp4") and DENIED
    for ask in READS:
        with pytest.raises(PermissionError, match=f"Cannot read {video}"):
            ask(video)


def test_credentials_that_were_renewed_just_after_a_refusal_fail_nothing(amazon, video):
    amazon.refuse = from_the_first(lambda request: "list-type" in request.path, True)
    is_renewed = amazon.refuse
    amazon.refuse = lambda request: not is_renewed(request) and EXPIRED
    assert storage.file_info(video).size > 0


@pytest.mark.parametrize(
    "profile",
    [
        "role_arn = arn:aws:iam::123456789012:role/reader\nsource_profile = base",
        "role_arn = arn:aws:iam::123456789012:role/reader\nweb_identity_token_file = {folder}/no-token",
        "sso_start_url = {url}\nsso_region = us-east-1\nsso_account_id = 123456789012\nsso_role_name = reader",
        "credential_process = false",
        "credential_process = {folder}/no-program",
    ],
    ids=["assumed role", "web identity", "sso", "failing process", "missing process"],
)
def test_credentials_that_cannot_be_renewed_are_named(amazon, video, tmp_path, monkeypatch, profile):
    base = f"[profile base]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}"
    (tmp_path / "config").write_text(f"[default]\n{profile.format(folder=tmp_path, url=amazon.url)}\n{base}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    amazon.refuse = lambda request: DENIED
    for ask in (*READS, storage.list_files):
        with pytest.raises(StorageError, match="cannot be had or renewed"):
            ask(video)
    if profile.startswith("sso"):
        (line,) = run_ddray("check", video, expect=1).stderr.splitlines()
        assert "aws sso login" in line


def test_a_report_does_not_leave_out_frames_for_expired_credentials(amazon, video):
    clips = [{"clip": "1", "video": video, "performer": "x", "action": "a", "start_s": 0.0}]
    run = illustrated(run_of([answer("1", "x", "a", "a", ["a", "b"])], ["a", "b"], clips=clips))
    amazon.refuse = lambda request: request.path.endswith("/a.mp4") and DENIED
    assert "No video frames from" in render(run, "html", frames=True)
    amazon.refuse = lambda request: EXPIRED
    with pytest.raises(StorageError, match="have expired"):
        render(run, "html", frames=True)


def test_a_job_stops_when_its_credentials_expire_and_goes_on_past_a_forbidden_video(
    no_cluster, amazon, minio, video, tmp_path
):
    folder = os.path.dirname(video)
    minio.files.pipe(f"{folder}/b.mp4", minio.files.cat(video))
    minio.files.pipe(f"{folder}/manifest.csv", b"path,performer,action\na.mp4,x,eat\nb.mp4,x,eat\n")

    amazon.refuse = from_the_first(lambda request: request.path.endswith("/a.mp4"), EXPIRED)
    stopped = run_ddray("extract", video, "--features", "motion", "--store", tmp_path / "store", expect=1)
    assert "have expired (ExpiredToken)" in stopped.stderr.splitlines()[-1]

    amazon.refuse = from_the_first(lambda request: request.path.endswith("/b.mp4"), EXPIRED)
    stopped = run_ddray("check", folder, "--store", tmp_path / "store", expect=1)
    assert stopped.stderr.splitlines()[-1].startswith(f"error: The credentials for {folder}/b.mp4 have expired")
    assert not stopped.stdout

    amazon.refuse = lambda request: request.path.endswith("/b.mp4") and DENIED
    checked = run_ddray("check", folder, "--store", tmp_path / "store", expect=2)
    assert f"b.mp4: Cannot read {folder}/b.mp4" in checked.stdout + checked.stderr
    assert "a.mp4" not in checked.stdout + checked.stderr
