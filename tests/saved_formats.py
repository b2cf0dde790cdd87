"""A store, a run, models and a detection as each format version wrote them, which every later ddray must open.

When a format version rises, add a folder with `python -m tests.saved_formats tests/saved/vN`. Never change an old one.
They are made on a local S3 server, so that they hold no path of the machine that made them.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import ddray
from ddray import storage
from ddray.demo import write_demo_dataset, write_recording
from tests.minio import running_minio

SAVED = Path(__file__).with_name("saved")
MODELS = SAVED / "v1" / "models"
TRAINED = ("adf-key-lstm", "adf-key-svm", "phog-rf", "fusion")
CONFIG = {"precision": "f32", "fps": 5, "evaluation": {"save_models": False}, "cluster": {"dashboard": False}}


def _make(target):
    from ddray.runtime.cluster import Cluster
    from ddray.settings import ClusterSettings

    kept, clips, scratch = "s3://demo/kept", "s3://demo/clips", "s3://demo/scratch"
    write_demo_dataset(clips, drivers=3, actions=("safe_driving", "phone", "dashboard"))
    write_recording(clip := f"{kept}/clip.mp4", 7, [("phone", 2)], fps=5)
    (cluster := Cluster(ClusterSettings(dashboard=False))).start()
    ddray.extract(clip, "pose,motion,dinov2", store=f"{kept}/store", config=CONFIG)
    run = ddray.evaluate(clips, f"{kept}/run", experiments="adf-key-svm", quick=True, store=scratch, config=CONFIG)
    expected = {"accuracy": ddray.summary(run)["accuracy"].to_pylist(), "probabilities": {}}
    for name in TRAINED:
        model = ddray.train(clips, f"{kept}/models/{name}", experiment=name, quick=True, store=scratch, config=CONFIG)
        predictions = ddray.predict(model, clip, store=f"{kept}/store").predictions
        expected["probabilities"][name] = predictions["probabilities"][0].as_py()
    ddray.detect(f"{kept}/models/adf-key-svm", clip, f"{kept}/detection", store=scratch)
    cluster.close()
    storage.write_bytes(f"{kept}/expected.json", json.dumps(expected, indent=2).encode() + b"\n")
    for file in storage.list_files(kept):
        storage.write_bytes(f"{target}{file.path.removeprefix(kept)}", storage.read_bytes(file.path))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, running_minio(Path(folder)) as minio:
        minio.files.mkdir("demo")
        os.environ["DDRAY_HOME"] = folder
        _make(storage.absolute(sys.argv[1]))
