"""VGG16 and Inception features of decoded frames, in CPU seconds on one warm thread.

ddray scales each picture, runs the network and pools its map.
Keras runs only the network, with plain convolutions and the same weights, on pictures that are already scaled.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.comparison import Comparison, Target, alternate, cpu_timer
from benchmarks.footage import read_pictures
from benchmarks.peers.tensorflow_network import network_timer, tensorflow_on_one_thread
from benchmarks.workload import Workload
from ddray.extractors.inference import choose_device
from ddray.extractors.protocol import EXTRACTORS
from ddray.video.frame import Frame


def compare(workload: Workload) -> Iterator[Comparison]:
    frames = [Frame.from_rgb(picture) for picture in read_pictures(workload.clip(workload.size.frames // 30))]
    tensorflow_on_one_thread()
    yield _compare(workload, "vgg16", "VGG16", frames)
    yield _compare(workload, "inception", "Inception", frames)


def _compare(workload: Workload, name: str, title: str, frames: list[Frame]) -> Comparison:
    settings = workload.settings()
    device = choose_device(settings.precision, gpu=False, bears=["int8"])
    backbone = EXTRACTORS[name](settings, device)

    def describe() -> None:
        collector = backbone.start(settings.camera)
        for frame in frames:
            collector.add(backbone.picture(frame))
        collector.finish()

    model = backbone.build_model()
    pictures = np.stack([cv2.resize(frame.rgb(), model.input_shape[1:3]) for frame in frames])
    peer, batch = network_timer(lambda images: model(images, training=False), pictures)
    medians = alternate(cpu_timer(describe), peer, repeats=workload.repeats)
    timed = f"CPU, {len(frames)} frames in {device.precision}; peer in batches of {batch}"
    return Comparison(f"{title} features", "Keras on TensorFlow", Target(2, 3), *medians, timed)
