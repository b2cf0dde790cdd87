import hashlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from ddray.errors import WeightsError, WeightsFetchError
from ddray.extractors.weights import cached, from_hub, local_copy, sha256_of
from ddray.settings import ExtractionSettings

CONTENT = b"weights"
SHA256 = hashlib.sha256(CONTENT).hexdigest()
REVISION = "a" * 40


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DDRAY_CACHE", str(tmp_path / "cache"))


def write(target):
    target.write_bytes(CONTENT)


def test_the_hash_follows_the_content(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"other")
    assert sha256_of(path) != SHA256
    write(path)
    assert sha256_of(path) == sha256_of(path) == SHA256


def test_one_of_many_workers_writes():
    writes = []

    def write_slowly(target):
        writes.append(target)
        time.sleep(0.1)
        write(target)

    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(lambda _: cached("a/b", write_slowly, SHA256).read_bytes(), range(4)))
    assert contents == [CONTENT] * 4
    assert len(writes) == 1


@pytest.mark.parametrize("sha256", [SHA256, None])
def test_a_damaged_file_is_made_again(sha256):
    cached("file", write, sha256).write_bytes(b"wei")
    assert cached("file", write, sha256).read_bytes() == CONTENT


def test_a_wrong_download_is_refused_every_time():
    for _ in range(2):
        with pytest.raises(WeightsFetchError, match=SHA256):
            cached("file", lambda target: target.write_bytes(b"other"), SHA256)


def test_the_weights_folder_comes_first_and_is_checked(tmp_path):
    path = tmp_path / "maker" / "net" / "model.bin"
    path.parent.mkdir(parents=True)
    write(path)
    settings = ExtractionSettings(weights_folder=str(tmp_path))
    assert from_hub("maker/net", REVISION, "model.bin", SHA256, settings) == path
    path.write_bytes(b"other")
    with pytest.raises(WeightsError, match="damaged"):
        from_hub("maker/net", REVISION, "model.bin", SHA256, settings)


def test_without_the_hub_the_cache_serves_and_the_error_says_where_files_go():
    cached("hub/maker/net/here.bin", write)
    script = """
from ddray.settings import ExtractionSettings
from ddray.extractors.weights import from_hub
for name in ("here.bin", "absent.bin"):
    print(from_hub("maker/net", "a" * 40, name, None, ExtractionSettings()).read_text())
"""
    offline = {**os.environ, "HF_HUB_OFFLINE": "1"}
    result = subprocess.run([sys.executable, "-c", script], env=offline, capture_output=True, text=True)
    assert result.stdout == "weights\n"
    assert "WeightsFetchError" in result.stderr
    assert '"FOLDER/maker/net/absent.bin", with the setting weights_folder' in result.stderr


def test_the_pinned_revision_is_fetched_after_the_owner_replaces_the_file():
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            pinned = f"/resolve/{REVISION}/" in self.path
            content = CONTENT if pinned else b"retrained"
            self.send_response(200)
            self.send_header("X-Repo-Commit", REVISION if pinned else "b" * 40)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    script = f"""
from ddray.settings import ExtractionSettings
from ddray.extractors.weights import from_hub
print(from_hub("maker/net", "{REVISION}", "model.bin", "{SHA256}", ExtractionSettings()).read_text())
"""
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        local = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0", "no_proxy": "*"}
        result = subprocess.run([sys.executable, "-c", script], env=os.environ | local, capture_output=True, text=True)
        server.shutdown()
    assert result.stdout == "weights\n", result.stderr


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(WeightsError, match=r"absent\.pth"):
        local_copy(str(tmp_path / "absent.pth"))
