"""Pictures of one clip, from the arrays of `illustrate` and, when they were asked for, its video frames."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ddray.arrays import Array, Image
from ddray.descriptors.adf import USED_JOINTS
from ddray.descriptors.motion_history import motion_energy
from ddray.evaluation.examples import KEYFRAMES
from ddray.report.figures import BLUE, GREY, INK, ORANGE, new_axes, plot
from ddray.report.model_plots import draw_phog
from ddray.skeleton import PARENTS

WIDTH_INCHES = 10.0
LIMBS = np.array([(joint, parent) for joint, parent in PARENTS.items() if joint in USED_JOINTS])
_LIMB_COLOURS = [
    {"RIGHT": ORANGE, "LEFT": BLUE}.get(joint.name.partition("_")[0], GREY) for joint in PARENTS if joint in USED_JOINTS
]


@plot
def keyframe_strip(arrays: Mapping[str, Array], frames: Sequence[Image] = ()) -> Figure:
    """Draw the keyframes side by side, each cropped to the same square around the driver."""
    joints, seen = arrays["keyframe_joints"], arrays["keyframe_seen"] > 0
    used = joints[:, USED_JOINTS].reshape(-1, 2)
    side = 1.3 * max(np.ptp(used, axis=0).max(), 1)
    corner = (used.min(axis=0) + used.max(axis=0) - side) / 2
    step = 1.04
    figure, axes = new_axes(WIDTH_INCHES, WIDTH_INCHES / KEYFRAMES / step)
    figure.set_rasterized(bool(frames))
    for index, time_s in enumerate(arrays["keyframe_times_s"]):
        left = index * step
        panel = axes.fill([left, left + 1, left + 1, left], [0, 0, 1, 1], color="#f3f3f3", linewidth=0, zorder=0)[0]
        if frames:
            (x0, y0), (x1, y1) = (np.array([(0, 0), arrays["frame_size"]]) - corner) / side
            axes.imshow(frames[index], extent=(left + x0, left + x1, y1, y0), zorder=1).set_clip_path(panel)
        points = (joints[index] - corner) / side + (left, 0)
        styles = ["-" if both else ":" for both in seen[index][LIMBS].all(axis=1)]
        axes.add_collection(LineCollection(list(points[LIMBS]), colors=_LIMB_COLOURS, linestyles=styles, lw=1.5))
        axes.plot(*points[USED_JOINTS][seen[index, USED_JOINTS]].T, ".", color=INK, markersize=2.5)
        axes.text(left + 0.5, 1.05, f"{time_s:.2f} s", ha="center", va="top", size=8)
    axes.set(xlim=(0, KEYFRAMES * step), ylim=(1, 0), aspect="auto")
    axes.set_axis_off()
    return figure


@plot
def motion_steps(arrays: Mapping[str, Array], frames: Sequence[Image] = ()) -> Figure:
    """Draw the steps from a frame difference to the PHOG."""
    steps = {
        **dict(zip(["Video frame"], frames, strict=False)),
        f"Difference at {arrays['difference_time_s']:.2f} s": arrays["difference"],
        "Motion energy (MEI)": motion_energy(arrays["mhi"]),
        "Motion history (MHI)": arrays["mhi"],
    }
    width, height = arrays["frame_size"]
    figure = Figure((WIDTH_INCHES, 1.2))
    figure.set_rasterized(bool(frames))
    panel = 0.165
    for index, (title, image) in enumerate(steps.items()):
        axes = figure.add_axes((index * panel, 0, panel - 0.008, 1))
        axes.imshow(image, cmap="gray", vmin=0, vmax=1, extent=(0, width, height, 0), interpolation="none")
        axes.set_title(title, size=8)
        axes.set_axis_off()
    left = len(steps) * panel + 0.01
    axes = figure.add_axes((left, 0.14, 0.995 - left, 0.86), yticks=[])
    draw_phog(axes, arrays["phog"])
    axes.set_title("PHOG", size=8)
    axes.spines["left"].set_visible(False)
    axes.tick_params(labelsize=8)
    return figure
