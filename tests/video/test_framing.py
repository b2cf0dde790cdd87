import json

import av
import cv2
import numpy as np
import pytest

from ddray.datasets.forms import read_inputs
from ddray.errors import InputError, VideoError
from ddray.extractors.openpose.json_files import probe_json, read_chunk
from ddray.settings import Camera, DatasetSettings, make_settings
from ddray.store.index import index_key
from ddray.video.probe import probe, probe_and_hash
from ddray.video.source import content_id
from tests.videos import assert_shows, make_images, make_video, numbered_image, read_frames

UPRIGHT = numbered_image(1234, (192, 128))
TILE = (0.5, 0, 1, 0.5)


def mosaic(tile):
    """The tile is the top right of four."""
    return np.vstack([np.hstack([255 - tile, tile]), np.hstack([tile // 2, tile[::-1]])])


@pytest.mark.parametrize("rotate", [0, 90, 180, 270, -90])
@pytest.mark.parametrize(("tagged_degrees", "tagged_flip"), [(0, False), (90, False), (-90, True), (180, True)])
def test_the_crop_is_of_what_a_player_shows_and_is_turned_clockwise(tmp_path, rotate, tagged_degrees, tagged_flip):
    shown = mosaic(np.rot90(UPRIGHT, rotate // 90))
    stored = np.rot90(shown[:, ::-1] if tagged_flip else shown, -tagged_degrees // 90)
    source = make_video(
        tmp_path / "a.mp4", [stored], prepare=lambda stream: stream.set_display_rotation(tagged_degrees, tagged_flip)
    )
    assert_shows(read_frames(source, Camera(crop=TILE, rotate=rotate))[0], UPRIGHT)
    assert_shows(read_frames(source, Camera(crop=TILE, rotate=rotate, mirror=True))[0], UPRIGHT[:, ::-1])


def test_images_are_cropped_and_turned(tmp_path):
    source = make_images(tmp_path, [mosaic(np.rot90(UPRIGHT))])
    assert np.array_equal(read_frames(source, Camera(crop=TILE, rotate=90))[0].rgb(), UPRIGHT)
    with pytest.raises(VideoError, match="leaves 3 × 384 pixels"):
        probe(source, Camera(crop=(0, 0, 0.01, 1)))


def test_keypoint_files_are_cropped_and_turned(tmp_path):
    upright = np.column_stack([np.random.default_rng(0).integers(1, 100, (18, 2)), np.full(18, 0.9)])
    in_tile = np.column_stack([upright[:, 1] + 128, 191 - upright[:, 0], upright[:, 2]])
    people = [{"pose_keypoints_2d": each.ravel().tolist()} for each in (upright * (1, 3, 1), in_tile)]
    (tmp_path / "a_000000000000_keypoints.json").write_text(json.dumps({"people": people}))
    settings = make_settings({"dataset": {"frame_size": [256, 384]}, "camera": {"crop": TILE, "rotate": 90}})
    (source,) = read_inputs(tmp_path, settings.dataset).sources
    info = probe_json(source, settings.dataset.frame_size, settings.camera)
    np.testing.assert_allclose(read_chunk(source, info, 0, settings.camera, settings)[2], [upright])
    with pytest.raises(VideoError, match="frame_size"):
        probe_json(source, None, settings.camera)


def test_only_a_crop_or_a_rotation_changes_what_keys_are_made_of(tmp_path):
    assert Camera(rotate=0).model_dump() == {"driver_region": None, "mirror": False, "track": None}
    cameras = Camera(), Camera(rotate=90), Camera(rotate=180), Camera(crop=TILE)
    source = make_images(tmp_path, [UPRIGHT])
    assert len({each.model_dump_json() for each in cameras}) == len({index_key(source, c, None) for c in cameras}) == 4


def test_a_saved_group_still_undoes_a_rotation():
    settings = make_settings({"camera": {"rotate": 180}, "cameras": [{"files": "new/*", "rotate": 0}]})
    settings = make_settings(settings.model_dump(mode="json"))
    assert [settings.camera_for(path).rotate for path in ("/old/a.mp4", "/new/a.mp4")] == [180, 0]
    with pytest.raises(InputError, match="0, 90, 180, 270 or -90, not 45"):
        make_settings({"camera": {"rotate": 45}})


GREY = cv2.cvtColor(UPRIGHT, cv2.COLOR_RGB2GRAY)


def infrared(bits):
    """A dark frame, and then bright ones with a hot pixel."""
    bright = GREY.astype(np.uint16) << bits - 8
    bright[0, 0] = 65535
    return [bright // 8, bright, bright]


def assert_infrared(source, bits):
    info, identifier = probe_and_hash(source, Camera())
    assert info.bits == (None if bits == 16 else bits)
    assert (identifier == content_id(source)) == (bits == 16)  # What was stored of black pictures is not used.
    for frame, grey in zip(read_frames(source), [GREY // 8, GREY, GREY], strict=True):
        assert_shows(frame, np.dstack([grey] * 3), 1)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize(("suffix", "channels"), [("png", 1), ("png", 3), ("tif", 1), ("pgm", 1), ("ppm", 3)])
def test_images_that_fill_only_their_low_bits(tmp_path, bits, suffix, channels):
    for number, values in enumerate(infrared(bits)):
        cv2.imwrite(tmp_path / f"{number}.{suffix}", np.dstack([values] * channels))
    assert_infrared(read_inputs(tmp_path, DatasetSettings()).sources[0], bits)


def test_images_of_shares(tmp_path):
    cv2.imwrite(tmp_path / "1.tif", (GREY / 255).astype(np.float32))
    assert_shows(read_frames(read_inputs(tmp_path, DatasetSettings()).sources[0])[0], np.dstack([GREY] * 3), 1)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_video_that_fills_only_its_low_bits(tmp_path, bits):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 6, {"g": "1"}, width=192, height=128, pix_fmt="gray16le")
        for values in infrared(bits):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(values, "gray16le")))
        container.mux(stream.encode(None))
    assert_infrared(read_inputs(tmp_path, DatasetSettings()).sources[0], bits)


@pytest.mark.parametrize(
    ("pixel_format", "codec", "bits"),
    [("gray12le", "ffv1", 10), ("gray10le", "ffv1", 8), ("rgba64be", "png", 12), ("ya16be", "png", 12)],
)
def test_other_deep_formats_that_fill_only_their_low_bits(tmp_path, pixel_format, codec, bits):
    picture = av.VideoFrame.from_ndarray(infrared(bits)[0] * 8, pixel_format if codec == "ffv1" else "gray16le")
    with av.open(str(tmp_path / "a.nut"), "w") as container:
        stream = container.add_stream(codec, 6, width=192, height=128, pix_fmt=pixel_format)
        container.mux([*stream.encode(picture), *stream.encode(None)])
    assert_shows(read_frames(tmp_path / "a.nut")[0], np.dstack([GREY] * 3))


@pytest.mark.parametrize(("place", "value"), [(np.s_[-2:], 40_000), (np.s_[5:15, 5:60], 65535), (np.s_[:], 65535)])
def test_telemetry_or_a_white_caption_does_not_darken_infrared(tmp_path, place, value):
    pictures = infrared(12)
    pictures[0][place] = value
    for number, values in enumerate(pictures):
        cv2.imwrite(tmp_path / f"{number}.png", values)
    assert_shows(read_frames(read_inputs(tmp_path, DatasetSettings()).sources[0])[1], np.dstack([GREY] * 3), 1)
