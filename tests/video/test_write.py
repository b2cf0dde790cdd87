import av
import numpy as np
import pytest

from ddray.video.write import write_video
from tests.videos import numbered_image, read_frames


def test_a_browser_ready_file_keeps_times_and_colours(tmp_path):
    path, times_s = tmp_path / "new" / "a.mp4", [0, 0.1, 0.15, 1.0, 1.033]
    images = [numbered_image(number, (191, 127)) for number in range(5)]
    with write_video(str(path)) as video:
        for image, time_s in zip(images, times_s, strict=True):
            video.write(image, time_s)
        assert not path.exists()

    content, frames = path.read_bytes(), read_frames(path)
    assert content.index(b"moov") < content.index(b"mdat")
    with av.open(str(path)) as container:
        assert (container.streams[0].name, container.streams[0].codec_context.pix_fmt) == ("h264", "yuv420p")
    assert [frame.time_s for frame in frames] == pytest.approx(times_s)
    for frame, image in zip(frames, images, strict=True):
        assert np.abs(frame.rgb()[:127, :191].astype(int) - image).mean() < 4
        assert np.abs(frame.rgb()[-10, 10] - np.array([200, 40, 40])).max() <= 6


def test_a_failure_leaves_the_older_file(tmp_path):
    def fail_halfway():
        with write_video(str(tmp_path / "a.mp4")) as video:
            video.write(numbered_image(0), 0)
            raise RuntimeError

    (tmp_path / "a.mp4").write_bytes(b"older")
    with pytest.raises(RuntimeError):
        fail_halfway()
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"older"]
