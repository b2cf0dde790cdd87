"""A small detection of real video, and a client for its review."""

import csv
import http.client
import io
import json
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import parse_qs, urlencode, urlsplit

from ddray import storage
from ddray.detection.events import Event, end_to_end
from ddray.detection.folder import save
from ddray.detection.ledger import next_generation, open_history
from ddray.report.timeline_page import timeline_page
from tests.commands import DDRAY
from tests.detection.histories import filmed_trip, history_of
from tests.videos import make_video, numbered_image, source_of

FPS = 5
MARKUP = "<img src=x onerror=alert(1)>"


def drive(length_s, *found):
    edges_s = [0, *(time_s for event in found for time_s in event[:2]), length_s]
    normal = [Event(*span, "safe", 0.9) for span in zip(edges_s[::2], edges_s[1::2], strict=True)]
    return end_to_end(
        [
            sorted(
                [*normal, *(Event(*each, 0.9 if each[2] == "texting" else 0.8) for each in found)],
                key=lambda event: event.start_s,
            )
        ]
    )


def write_detection(root, out=None, **info):
    """Ann's texting crosses from a.mp4 into b.avi. Each frame shows a number of its own."""
    sources = []
    for name, first in {"a.mp4": 0, "b.avi": 100, "c.mp4": 400, "d.mp4": 800}.items():
        codec = "mpeg4" if name.endswith(".avi") else "libx264"
        make_video(root / "vans" / name, map(numbered_image, range(first, first + 20 * FPS)), FPS, codec=codec)
        path = str(root / "vans" / name)
        if out:
            storage.copy_in(path, path := f"{out}-vans/{name}")
        sources.append(source_of(path))
    trips = [
        filmed_trip(sources[:2], drive(40, (5, 9, "phone"), (18, 22, "texting")), performer="Ann", vehicle="van-1"),
        filmed_trip(sources[2:3], drive(20, (6, 12, "phone")), vehicle="van-2", started_at=datetime(2027, 1, 5, 8)),
        filmed_trip(sources[3:], drive(20, (4, 7, MARKUP)), performer=MARKUP, vehicle="van-3"),
    ]
    out = out or str(root / "events")
    with next_generation(out, open_history(out)) as new:
        save(new, history_of(trips, **info), timeline_page)
    return out


def rows(folder, name="labels"):
    return list(csv.DictReader(io.StringIO(storage.read_bytes(f"{folder}/{name}.csv").decode("utf-8-sig"))))


@dataclass
class Client:
    address: str

    def send(self, path, content=None, headers=None, **query):
        """Return the status and the body."""
        parts = urlsplit(self.address)
        query = {"token": parse_qs(parts.query)["token"][0]} | query
        connection = http.client.HTTPConnection(parts.netloc, timeout=120)
        body = None if content is None else json.dumps(content)
        connection.request("POST" if body else "GET", f"{path}?{urlencode(query)}", body, headers or {})
        with connection.getresponse() as response:
            found = response.status, response.read()
        connection.close()
        return found

    def __call__(self, name, content=None, **query):
        status, body = self.send(f"/api/{name}", content, **query)
        assert status == 200, body
        return json.loads(body)

    def decide(self, video, start_s, end_s, action):
        return self("decide", {"video": video, "start_s": start_s, "end_s": end_s, "action": action})


def wait_until_playing(page):
    playing = "() => [document.querySelector('#screen video')].every((video) => video.readyState > 1 && !video.paused)"
    page.wait_for_function(playing, timeout=60_000)


@contextmanager
def reviewing(folder):
    """Yield the command's process and the address that it prints. The block's end kills it."""
    with subprocess.Popen([*DDRAY, "review", folder, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", address)
            yield server, address
        finally:
            server.kill()
