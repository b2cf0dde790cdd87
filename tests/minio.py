"""A real S3 server on loopback."""

import os
import subprocess
import time
import urllib.request
import uuid
from contextlib import contextmanager, suppress

import pytest
import s3fs

from tests.head_node import free_port
from tests.needs import need_programs

KEY, SECRET = "dummy-key-for-tests", "dummy-secret-for-tests"


class Minio:
    def __init__(self, folder):
        self.folder, self.address = folder, f"127.0.0.1:{free_port()}"
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.files = s3fs.S3FileSystem(
            key=KEY,
            secret=SECRET,
            endpoint_url=f"http://{self.address}",
            client_kwargs={"region_name": "us-east-1"},
            use_listings_cache=False,
        )

    def start(self):
        switches = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "on", "HOME": str(self.folder)}
        environment = {"PATH": os.environ["PATH"], "MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, **switches}
        command = ["minio", "server", "--quiet", "--address", self.address, self.folder / "data"]
        self.process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while self.process.poll() is None:
            with suppress(OSError), direct.open(f"http://{self.address}/minio/health/cluster", timeout=5):
                return
            time.sleep(0.05)
        raise AssertionError("MinIO did not start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def new_bucket(self):
        name = f"bucket-{uuid.uuid4().hex[:8]}"
        self.files.mkdir(name)
        return f"s3://{name}"


@contextmanager
def running_minio(folder):
    """Yield the server, with this process's environment pointing at it."""
    need_programs("minio")
    server = Minio(folder)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in server.environment.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()  # A client keeps the address and keys that it first found.
        server.start()
        try:
            yield server
        finally:
            server.kill()
            s3fs.S3FileSystem.clear_instance_cache()
