"""OpenPose with MobileNet weights on every frame of a clip, in CPU seconds on one warm thread.

ddray decodes, scales, runs the network, groups joints into people and chooses the driver.
TensorFlow runs only the same graph, on the same pictures, which are already scaled and in memory.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.comparison import Comparison, Target, alternate, cpu_timer
from benchmarks.peers.tensorflow_network import network_timer, tensorflow_on_one_thread
from benchmarks.workload import Workload
from ddray.extractors.openpose.estimator import GRAPH_OUTPUT, Scaling
from ddray.video.decode import decode_chunk
from tests.mobilenet import mobilenet_weights


def compare(workload: Workload) -> Iterator[Comparison]:
    weights = mobilenet_weights()
    pose = {"estimator": "openpose", "weights": str(weights)}
    extractor, chunk = workload.extractor(workload.clip(workload.size.frames // 10), ["pose"], fps="all", pose=pose)
    frames = decode_chunk(chunk.recording.source, chunk.recording.camera, chunk.recording.info, chunk.number)
    pictures = np.stack([Scaling(frame.size).to_input(frame) for frame in frames])

    tf = tensorflow_on_one_thread()
    graph = tf.compat.v1.GraphDef.FromString(weights.read_bytes())
    peer, batch = network_timer(
        lambda images: tf.graph_util.import_graph_def(graph, {"image:0": images}, [f"{GRAPH_OUTPUT}:0"])[0], pictures
    )
    medians = alternate(cpu_timer(lambda: extractor.excerpt(chunk)), peer, repeats=workload.repeats)
    count, height, width, _ = pictures.shape
    timed = f"CPU, {count} frames at {width} × {height}; peer in batches of {batch}"
    yield Comparison("OpenPose, MobileNet weights", "TensorFlow, network only", Target(2, 3), *medians, timed)
