"""How much the pose changes with what should not matter.

python -m benchmarks.steady_pose DATASET encoding   BlazePose, on each clip and on the clip encoded again
python -m benchmarks.steady_pose DATASET rounding   OpenPose, in f32 and with bf16's rounding imitated in f32

DATASET is a folder with a manifest.csv of whole, short clips, which for `rounding` has five performers or more.
"""

import argparse
import csv
import io
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import av
import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ddray.arrays import Array, IntArray, Keypoints
from ddray.descriptors.adf import action_description_features
from ddray.descriptors.keyframes import keyframe_indices
from ddray.descriptors.mcsm import LEAST_SEEN_SHARE, fill_missing_joints
from ddray.descriptors.sequences import frames_with_driver
from ddray.extractors.blazepose.estimator import BlazePose
from ddray.extractors.driver import choose_driver
from ddray.extractors.inference import Device, load_graph
from ddray.extractors.openpose.estimator import GRAPH_OUTPUT, Scaling
from ddray.extractors.openpose.grouping import find_people
from ddray.models.protocol import best_labels, classify
from ddray.models.svm import KeyframeSvm
from ddray.settings import Camera, ExtractionSettings
from ddray.video.frame import Frame
from tests.mobilenet import mobilenet_weights

UPPER_BODY = [*range(8), *range(14, 18)]
FOLDS, SEEDS, KEYFRAMES = 5, 4, 10


def read(video: Path | io.BytesIO) -> list[Frame]:
    with av.open(video, "r") as container:
        pictures = enumerate(container.decode(video=0))
        return [Frame.from_rgb(each.to_ndarray(format="rgb24"), index, each.time) for index, each in pictures]


def encoded_again(video: Path) -> io.BytesIO:
    copy = io.BytesIO()
    with av.open(video) as source, av.open(copy, "w", format="mp4") as target:
        old = source.streams.video[0]
        new = target.add_stream("libx264", old.average_rate, {"crf": "18", "preset": "veryfast", "threads": "1"})
        new.codec_context.width, new.codec_context.height = old.codec_context.width, old.codec_context.height
        for picture in source.decode(old):
            target.mux(new.encode(av.VideoFrame.from_ndarray(picture.to_ndarray(format="yuv420p"), "yuv420p")))
        target.mux(new.encode(None))
    copy.seek(0)
    return copy


def blazepose(estimator: BlazePose, frames: Sequence[Frame]) -> Keypoints:
    tracker = estimator.start(Camera())
    for frame in frames:
        tracker.add(estimator.picture(frame))
    return tracker.choose().keypoints


def save_rounded(graph: Path, target: Path) -> None:
    """Save the graph with the weights and the input of every convolution rounded to bf16's 8 bits."""
    model = ov.Core().read_model(graph)
    for node in model.get_ordered_ops():
        for port in node.inputs() if "Convolution" in node.get_type_name() else ():
            value = port.get_source_output()
            large = ops.multiply(value, np.float32(2**16))
            port.replace_source_output(ops.subtract(ops.add(large, value), large).output(0))
    ov.save_model(model, target, compress_to_fp16=False)


def openpose_maps(graph: Path, clips: Sequence[Sequence[Array]]) -> Iterable[Array]:
    network = load_graph(graph, Device(), clips[0][0].shape, [GRAPH_OUTPUT])
    return (network(np.stack(pictures))[0] for pictures in clips)


def openpose(maps: Array, scaling: Scaling, times_s: Sequence[float]) -> Keypoints:
    people = [scaling.to_pixels(find_people(one)) for one in maps]
    return choose_driver(people, times_s, scaling.frame_size, None, "prominent").keypoints


def answers(poses: Sequence[Keypoints], labels: IntArray, performers: IntArray) -> IntArray:
    """Return (SEEDS, clips): what `adf-key-svm`, with its usual settings, says of performers that it never saw."""
    clips = [_described(keypoints) for keypoints in poses]
    found = np.empty((SEEDS, len(clips)), int)
    for seed in range(SEEDS):
        folds = np.random.default_rng(seed).permutation(performers.max() + 1)[performers] % FOLDS
        for fold in range(FOLDS):
            train, test = [i for i in np.flatnonzero(folds != fold) if clips[i]], np.flatnonzero(folds == fold)
            model = KeyframeSvm(labels.max() + 1, seed, KEYFRAMES)
            model.fit([clips[i] for i in train], labels[train], [])
            found[seed, test] = best_labels(classify(model, [clips[i] for i in test], labels.max() + 1))
    return found


def _described(keypoints: Keypoints) -> dict[str, Array]:
    if frames_with_driver(keypoints).mean() < LEAST_SEEN_SHARE:
        return {}
    vectors = action_description_features(fill_missing_joints(keypoints))
    return {f"adf-key-{KEYFRAMES}": vectors[keyframe_indices(vectors, [KEYFRAMES])[KEYFRAMES]]}


def distances(first: Sequence[Keypoints], second: Sequence[Keypoints]) -> str:
    one, other = (np.concatenate(poses)[:, UPPER_BODY, :2] for poses in (first, second))
    pixels = np.linalg.norm(one - other, axis=-1)
    median, high = np.nanpercentile(pixels, [50, 90])
    return (
        f"{len(first)} clips, {len(one)} frames. Upper-body joints move by a median of {median:.1f} pixels, a mean of "
        f"{np.nanmean(pixels):.1f}, and {high:.1f} at the 90th percentile. "
        f"{np.mean(np.isnan(one) != np.isnan(other)):.1%} are found only once."
    )


def compare_encoding(videos: Sequence[Path]) -> None:
    estimator = BlazePose(ExtractionSettings(), Device())
    first = [blazepose(estimator, read(video)) for video in videos]
    print(distances(first, [blazepose(estimator, read(encoded_again(video))) for video in videos]))


def compare_rounding(videos: Sequence[Path], labels: IntArray, performers: IntArray, frame_step: int) -> None:
    scaling = Scaling(read(videos[0])[0].size)
    clips, times_s = [], []
    for video in videos:
        frames = read(video)[::frame_step]
        clips.append([scaling.to_input(frame) for frame in frames])
        times_s.append([frame.time_s for frame in frames])
    with tempfile.TemporaryDirectory() as folder:
        save_rounded(mobilenet_weights(), rounded := Path(folder, "rounded.xml"))
        poses = [
            [openpose(maps, scaling, times) for maps, times in zip(openpose_maps(graph, clips), times_s, strict=True)]
            for graph in (mobilenet_weights(), rounded)
        ]
    print(distances(*poses))
    exact, rough = (answers(each, labels, performers) for each in poses)
    print(
        f"{np.sum(exact != rough) / SEEDS:.1f} answers change. "
        f"{np.mean(exact == labels):.1%} are right in f32, and {np.mean(rough == labels):.1%} with rounding."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("change", choices=["encoding", "rounding"])
    parser.add_argument("--set-aside", nargs="+", default=[], metavar="PERFORMER", help="Leave these performers out.")
    parser.add_argument("--clip-step", type=int, default=1, metavar="N", help="Take every Nth clip.")
    parser.add_argument("--frame-step", type=int, default=1, metavar="N", help="For `rounding`, take every Nth frame.")
    arguments = parser.parse_args()
    manifest = csv.DictReader((arguments.dataset / "manifest.csv").read_text().splitlines())
    rows = [row for row in manifest if row["performer"] not in arguments.set_aside][:: arguments.clip_step]
    videos = [arguments.dataset / row["path"] for row in rows]
    if arguments.change == "encoding":
        compare_encoding(videos)
    else:
        labels, performers = (np.unique_inverse([row[name] for row in rows])[1] for name in ("action", "performer"))
        compare_rounding(videos, labels, performers, arguments.frame_step)


if __name__ == "__main__":
    main()
