"""For an environment that has MediaPipe: `python this.py VIDEO` prints the cost of its pose solution on every frame."""

import json
import sys
import time

import cv2
import mediapipe


def people_found(path: str, pose: mediapipe.solutions.pose.Pose, most_frames: float = float("inf")) -> list[bool]:
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    found: list[bool] = []
    while len(found) < most_frames and (image := capture.read()[1]) is not None:
        picture = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        picture.flags.writeable = False  # MediaPipe then does not copy it.
        found.append(pose.process(picture).pose_landmarks is not None)
    return found


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with mediapipe.solutions.pose.Pose() as solution:
        people_found(sys.argv[1], solution, most_frames=5)
        started = time.process_time()
        found = people_found(sys.argv[1], solution)
        cpu_s = time.process_time() - started
    print(json.dumps({"cpu_s": cpu_s, "found": sum(found), "version": mediapipe.__version__}))
