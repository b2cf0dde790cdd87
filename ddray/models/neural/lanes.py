"""Where the clips of each batch lie in the rows that an LSTM steps through side by side.

Padding every clip to the longest would be paid for in every update. So clips of unequal length share lanes, end to
end, with an empty step between them that brings the state back to zero.
"""

import math
from typing import NamedTuple

import numpy as np

from ddray.arrays import IntArray

MOST_STEPS_IN_ONE_BLOCK = 16
BLOCK_STEPS = 12
ROOM_STEPS = 4 * BLOCK_STEPS
"""A lane's room is rounded up to this, so that folds share compiled shapes. Unused blocks cost little."""
STEP_COST_LANES = 1
"""What a step costs besides its lanes."""


class LaneShape(NamedTuple):
    lanes: int
    steps: int
    block_steps: int


class Places(NamedTuple):
    """Of each clip. Steps count from 1."""

    lane: IntArray
    last_step: IntArray


def arrange(lengths: IntArray) -> tuple[LaneShape, Places]:
    """`lengths` is (batches, clips), with 0 where a batch has no clip."""
    clips = lengths.shape[1]
    options = {lanes: _longest_first(lengths, lanes) for lanes in (clips, clips // 2)}
    if lengths.max() <= MOST_STEPS_IN_ONE_BLOCK:
        steps = math.ceil(lengths.max() / 2) * 2
        return LaneShape(clips, steps, steps), options[clips]
    lanes = min(options, key=lambda count: (count + STEP_COST_LANES) * options[count].last_step.max(axis=1).sum())
    steps = math.ceil(options[lanes].last_step.max() / ROOM_STEPS) * ROOM_STEPS
    return LaneShape(lanes, steps, BLOCK_STEPS), options[lanes]


def _longest_first(lengths: IntArray, lanes: int) -> Places:
    """Put each clip of every batch in the lane that is then the shortest."""
    batches = np.arange(len(lengths))
    filled = np.zeros((len(lengths), lanes), np.int32)
    places = Places(*np.zeros((2, *lengths.shape), np.int32))
    for clip in np.argsort(-lengths, axis=1, kind="stable").T:
        lane, length = filled.argmin(axis=1), lengths[batches, clip]
        places.lane[batches, clip] = lane
        places.last_step[batches, clip] = np.where(length, filled[batches, lane] + length, 0)
        filled[batches, lane] += length + 1
    return places
