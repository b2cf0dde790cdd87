"""CMU's OpenPose as controlnet-aux runs it on a GPU, frame by frame. Prints the seconds that a frame takes.

It runs in another Python, which has PyTorch. Its network is given about as many pixels as ddray's.
"""

import sys
import tempfile
import time
from itertools import islice

import av
import torch
from controlnet_aux.open_pose.body import Body
from controlnet_aux.util import resize_image
from safetensors.torch import load_file

WARM_UP_FRAMES = 5
DETECTOR_SIDE = 512

weights, video, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
with tempfile.NamedTemporaryFile(suffix=".pth") as file:
    torch.save(load_file(weights), file.name)
    body = Body(file.name).to("cuda")
with av.open(video) as container:
    for number, frame in enumerate(islice(container.decode(video=0), WARM_UP_FRAMES + count), start=1):
        body(resize_image(frame.to_ndarray(format="bgr24"), DETECTOR_SIDE))
        if number == WARM_UP_FRAMES:
            started = time.perf_counter()
print((time.perf_counter() - started) / count)
