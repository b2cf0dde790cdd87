"""A worker's requests to real actors, which take no GPU here."""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import cloudpickle
import numpy as np
import pytest
import ray

from ddray.errors import DdrayError
from ddray.runtime.gpu_server import GpuServer, Request
from ddray.runtime.gpu_workers import GpuClient, once_one_has_started


@pytest.mark.usefixtures("cluster")
def test_a_request_passes_unusable_and_absent_workers_and_outlives_a_crash_but_not_too_many(tmp_path, monkeypatch):
    def crash_once(note, rows):
        if not note.exists():
            note.touch()
            os._exit(1)
        return [rows + 1]

    def request(name):
        return Request(name, cloudpickle.dumps(lambda: partial(crash_once, tmp_path / name)), np.arange(3))

    kind = ray.remote(num_cpus=0, max_restarts=-1)(GpuServer)
    absent = kind.options(resources={"absent": 1}).remote(lambda: None, 900)
    unusable, usable = kind.remote(lambda: "No driver.", 900), kind.remote(lambda: None, 900)
    with pytest.raises(DdrayError, match="can no longer use their GPUs"):
        GpuClient([unusable])(request("first"))
    client = GpuClient([absent, unusable, usable])
    assert client(request("first"))[0].tolist() == [1, 2, 3]

    monkeypatch.setattr("ddray.runtime.gpu_workers.TRIES", 1)
    with pytest.raises(DdrayError, match="crashed or hung"):
        client(request("second"))
    for actor in (absent, unusable, usable):
        ray.kill(actor)


@pytest.mark.usefixtures("cluster")
def test_a_stage_waits_until_another_job_gives_up_the_place_of_a_gpu_worker():
    kind = ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.9})(GpuServer)
    others = kind.remote(lambda: None, 900)
    ray.get(others.is_there.remote())
    own = kind.remote(lambda: None, 900)
    with ThreadPoolExecutor() as thread:
        started = thread.submit(once_one_has_started, [own])
        had_to_wait = wait([started], timeout=1).not_done
        ray.kill(others)
        assert had_to_wait
        assert started.result() == [own]
    ray.kill(own)
