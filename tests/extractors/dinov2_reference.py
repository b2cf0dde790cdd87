"""Run transformers' DINOv2, in an environment that has it: `python this.py IMAGES.npy BLOCKS OUT.npy`."""

import sys

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModel

if __name__ == "__main__":
    images, blocks, output = sys.argv[1:]
    processor = AutoImageProcessor.from_pretrained("facebook/dinov2-small", do_resize=False, do_center_crop=False)
    model = AutoModel.from_pretrained("facebook/dinov2-small")
    with torch.no_grad():
        states = model(**processor(list(np.load(images)), return_tensors="pt"), output_hidden_states=True).hidden_states
        np.save(output, model.layernorm(states[int(blocks)]).numpy())
