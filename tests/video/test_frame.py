from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorRange
from PIL import Image

from ddray.settings import Camera
from ddray.video.frame import Frame
from ddray.video.probe import probe
from tests.videos import assert_shows, distance, make_images, make_video, numbered_image, read_frames, source_of

UPRIGHT = numbered_image(1234, (192, 128))


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("flipped", [False, True])
def test_the_display_matrix_is_applied(tmp_path, degrees, flipped):
    stored = np.rot90(UPRIGHT[:, ::-1] if flipped else UPRIGHT, -degrees // 90)
    source = make_video(
        tmp_path / "a.mp4", [stored], prepare=lambda stream: stream.set_display_rotation(degrees, hflip=flipped)
    )
    assert_shows(read_frames(source)[0], UPRIGHT)
    assert_shows(read_frames(source, Camera(mirror=True))[0], UPRIGHT[:, ::-1])


def tagged(**tags):
    def prepare(stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    return prepare


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("full-range.mp4", {"prepare": tagged(color_range=ColorRange.JPEG)}),
        ("full-range.mkv", {"codec": "ffv1", "prepare": tagged(color_range=ColorRange.JPEG)}),
        ("bt709.mp4", {"prepare": tagged(colorspace=1)}),
        ("ten-bit.mp4", {"codec": "libx265", "pix_fmt": "yuv420p10le"}),
        ("packed.avi", {"codec": "rawvideo", "pix_fmt": "yuyv422"}),
        ("rgb.avi", {"codec": "rawvideo", "pix_fmt": "bgr24"}),
        ("jpeg.avi", {"codec": "mjpeg", "pix_fmt": "yuvj422p", "options": {"qmax": "2"}}),
    ],
)
def test_colours_do_not_depend_on_how_they_are_stored(tmp_path, name, encoding):
    frame = read_frames(make_video(tmp_path / name, [UPRIGHT], **encoding))[0]
    assert_shows(frame, UPRIGHT)
    assert np.abs(frame.rgb()[-10, 10] - np.array([200, 40, 40])).max() <= 5


def test_grey_video_of_odd_size(tmp_path):
    image = np.dstack([cv2.cvtColor(UPRIGHT, cv2.COLOR_RGB2GRAY)[:127, :191]] * 3)
    assert_shows(read_frames(make_video(tmp_path / "a.mkv", [image], codec="ffv1", pix_fmt="gray"))[0], image, 1)


def test_pixels_are_made_square(tmp_path):
    source = make_video(tmp_path / "a.mp4", [UPRIGHT[:, ::2]], prepare=tagged(sample_aspect_ratio=2))
    assert_shows(read_frames(source)[0], UPRIGHT, 6)


def test_interlaced_video_shows_one_moment(tmp_path):
    woven = UPRIGHT.copy()
    woven[1::2] = numbered_image(77, (192, 128))[1::2]
    source = make_video(tmp_path / "a.ts", [woven] * 3, pix_fmt="yuv422p", options={"flags": "+ildct+ilme"})
    assert_shows(read_frames(source)[0], UPRIGHT, 5)


def test_a_second_track_and_cover_art(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        cover = container.add_stream("mjpeg", width=192, height=128, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        road, cabin = (container.add_stream("libx264", 30, width=192, height=128) for _ in range(2))
        container.add_stream("aac")
        for stream, image in [(cover, 255 - UPRIGHT), (road, UPRIGHT[::-1].copy()), (cabin, UPRIGHT)]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")) + stream.encode(None))
    assert_shows(read_frames(tmp_path / "a.mp4")[0], UPRIGHT[::-1])
    assert_shows(read_frames(source_of(tmp_path / "a.mp4"), Camera(track=1))[0], UPRIGHT)
    assert "2 video tracks" in probe(source_of(tmp_path / "a.mp4"), Camera()).warning
    assert probe(source_of(tmp_path / "a.mp4"), Camera(track=0)).warning is None


def test_images_turned_by_exif_or_of_sixteen_bits_or_of_another_size(tmp_path):
    grey = cv2.cvtColor(UPRIGHT, cv2.COLOR_RGB2GRAY)
    source = make_images(tmp_path, [UPRIGHT, UPRIGHT, numbered_image(1234, (384, 256))])
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(UPRIGHT)).save(source.parts[0], "JPEG", exif=exif, quality=95)
    Image.fromarray(grey.astype(np.uint16) * 257).save(source.parts[1])

    for frame, image in zip(read_frames(source), [UPRIGHT, np.dstack([grey] * 3), UPRIGHT], strict=True):
        assert_shows(frame, image)
    assert_shows(read_frames(source, Camera(mirror=True))[2], UPRIGHT[:, ::-1])


def test_rgb_only_shrinks():
    frame = Frame.from_rgb(UPRIGHT)
    assert frame.rgb(48).shape == (32, 48, 3)
    assert np.array_equal(frame.rgb(1000), UPRIGHT)


@pytest.mark.parametrize(("size", "levels"), [((160, 90), 1), ((160, 120), 4), ((107, 61), 4)])
def test_grey_is_an_average_over_areas(size, levels):
    """On noise, where picking single pixels would be some 40 levels off."""
    noise = cv2.resize(np.random.default_rng(0).integers(0, 256, (216, 384), np.uint8), (1920, 1080))
    expected = cv2.resize(noise, size, interpolation=cv2.INTER_AREA)
    assert distance(Frame.from_rgb(np.dstack([noise] * 3)).grey(size), expected) < levels


def test_frames_outlive_their_decoder_and_serve_several_threads(tmp_path):
    frames = read_frames(make_video(tmp_path / "a.mp4", [UPRIGHT] * 4, prepare=tagged(colorspace=1, color_trc=18)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda frame: assert_shows(frame, UPRIGHT), frames * 10))
