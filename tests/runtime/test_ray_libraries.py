"""What Ray Data, Tune and Train are given and told."""

import signal
import threading
import time

import numpy as np
import pyarrow as pa
import pytest
from ray.train import UserCallback

import ddray
from ddray.detection.events import Event, Windows
from ddray.detection.finder import Found
from ddray.errors import VideoError
from ddray.runtime.columns import Columns
from ddray.runtime.job import Job, run_job
from ddray.runtime.stage import Outcome, Stage
from ddray.settings import Camera, Settings
from ddray.store.recording import Chunk, Recording
from ddray.video.source import Keyframe, Orientation, Source, VideoInfo


def test_work_travels_as_typed_columns_and_comes_back_equal():
    info = VideoInfo(64, 48, 31.5, 9, (0, 8), None, Orientation(True), -3, (None, Keyframe(2**40, 1, 2, 3)))
    recordings = [
        Recording(
            Source("/é.mp4", 1, "s"), Camera(driver_region=(0, 0, 0.5, 1)), "a", info, {"pose": "k", "motion": "m"}
        ),
        Recording(
            Source("/b", 1, "s", "openpose", ("1", "2"), 6.0),
            Camera(track=1, crop=(0, 0, 1, 0.5), rotate=90),
            "b",
            info,
            {},
        ),
    ]
    columns, chunks = Columns(Chunk), [Chunk(recording, 1) for recording in recordings]
    table = columns.to_table(chunks)
    assert table["recording"].combine_chunks().field("source").field("path").to_pylist() == ["/é.mp4", "/b"]
    assert "binary" not in str(table.schema)
    assert columns.from_table(table) == chunks

    rows = np.random.default_rng(0).random((3, 2), np.float32)
    columns = Columns(Outcome[Found])
    found = Found(Windows(np.arange(3.0), np.arange(3.0) + 1, rows), [Event(0, 3, "phone")])
    done, failed = columns.from_table(columns.to_table([Outcome(0, found), Outcome.of_error(1, VideoError("cut"))]))
    assert (done.result.events, failed.result, str(failed.exception)) == (found.events, None, "cut")
    np.testing.assert_array_equal(done.result.windows.probabilities, rows)


def test_an_interrupted_stage_leaves_no_thread_that_could_start_ray_again(cluster, monkeypatch):
    from ray.data._internal.execution.streaming_executor import StreamingExecutor

    def stop(*_):
        raise SystemExit

    def slow_step(executor, topology):
        executors.append(executor)
        time.sleep(0.5)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        time.sleep(3)  # Ray waits for 2 s.

    executors, handler = [], signal.signal(signal.SIGUSR1, stop)
    monkeypatch.setattr(StreamingExecutor, "_scheduling_loop_step", lambda *given: slow_step(*given) or True)
    try:
        with pytest.raises(SystemExit):
            run_job(Settings(), lambda job: list(job.map(Stage("Stopped", "number", abs, (int, int)), [1, 2, 3])))
    finally:
        signal.signal(signal.SIGUSR1, handler)
    assert [executor.is_alive() for executor in executors] == [False]


def test_tune_is_given_the_grid_and_told_the_scores(cluster, drawn_clips, tmp_path, monkeypatch):
    results, tune = [], Job.tune
    monkeypatch.setattr(Job, "tune", lambda job, trials: results.extend(tune(job, trials)))
    run = ddray.evaluate(drawn_clips, experiments="phog-knn", quick=True, seed=11)
    inner = [result for result in results if all(", inner " in name for name in result.config["splits"])]
    refits = results[len(inner) :]
    assert {result.config["settings"]["neighbours"] for result in inner} == {1, 3}
    assert {result.metrics["pid"] for result in inner} & {result.metrics["pid"] for result in refits}
    right = pa.compute.equal(run.predictions["predicted"], run.predictions["action"]).to_numpy()
    folds = run.predictions["fold"].to_numpy()
    told = {name: result.metrics["accuracy"] for result in refits for name in result.config["splits"]}
    assert told == {f"fold {fold}": right[folds == fold].mean() for fold in range(4)}


def test_train_is_told_each_epochs_loss(cluster, tmp_path):
    from ddray.runtime.ray_train import train_on_ray

    class Listener(UserCallback):
        def after_report(self, run_context, metrics, checkpoint):
            with open(tmp_path / "losses", "a") as file:
                print(metrics[0]["epoch"], metrics[0]["loss"], file=file)

    train_on_ray("test", lambda: [{"loss": 1 / epoch} for epoch in range(1, 101)], [Listener()])
    assert (tmp_path / "losses").read_text().splitlines() == [f"{epoch} {1 / epoch}" for epoch in range(1, 101)]
