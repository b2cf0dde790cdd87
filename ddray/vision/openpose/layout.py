"""The layers of CMU's COCO network, under the names that its weights have."""

type Layers = dict[str, tuple[int, int]]
"""Each convolution's filters and the side of its kernel, in order."""

FRONT: tuple[Layers, ...] = (
    {"conv1_1": (64, 3), "conv1_2": (64, 3)},
    {"conv2_1": (128, 3), "conv2_2": (128, 3)},
    {"conv3_1": (256, 3), "conv3_2": (256, 3), "conv3_3": (256, 3), "conv3_4": (256, 3)},
    {"conv4_1": (512, 3), "conv4_2": (512, 3), "conv4_3_CPM": (256, 3), "conv4_4_CPM": (128, 3)},
)
"""With pooling between the blocks."""
STAGES = range(1, 7)
BRANCH_MAPS = {1: 38, 2: 19}
"""Branch 1 gives the affinity fields and branch 2 the heat maps."""


def branch_layers(stage: int, branch: int) -> Layers:
    name = "conv5_{}_CPM" if stage == 1 else f"Mconv{{}}_stage{stage}"
    hidden = [(128, 3)] * 3 + [(512, 1)] if stage == 1 else [(128, 7)] * 5 + [(128, 1)]
    layers = enumerate([*hidden, (BRANCH_MAPS[branch], 1)], start=1)
    return {f"{name.format(number)}_L{branch}": layer for number, layer in layers}


def weight_shapes() -> dict[str, tuple[int, ...]]:
    """Return the shape of every array, in PyTorch's order of axes."""
    shapes: dict[str, tuple[int, ...]] = {}

    def chain(channels: int, layers: Layers) -> int:
        for name, (filters, side) in layers.items():
            shapes[f"{name}.weight"], shapes[f"{name}.bias"] = (filters, channels, side, side), (filters,)
            channels = filters
        return channels

    features = chain(3, {name: layer for block in FRONT for name, layer in block.items()})
    for stage in STAGES:
        for branch in BRANCH_MAPS:
            chain(features if stage == 1 else features + sum(BRANCH_MAPS.values()), branch_layers(stage, branch))
    return shapes
