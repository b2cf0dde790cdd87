"""Run MediaPipe's pose solution on videos, in an environment that has it: `python this.py OUT.npz VIDEO...`."""

import sys
import time

import cv2
import mediapipe
import numpy as np


def follow(path, solution):
    capture, frames = cv2.VideoCapture(path), []
    while (image := capture.read()[1]) is not None:
        found = solution.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).pose_landmarks
        height, width = image.shape[:2]
        rows = [(one.x * width, one.y * height, one.visibility) for one in found.landmark] if found else None
        frames.append(rows or np.full((33, 3), np.nan))
    return np.array(frames)


if __name__ == "__main__":
    out, *videos = sys.argv[1:]
    results, cpu_s = [], 0.0
    for video in videos:
        with mediapipe.solutions.pose.Pose(smooth_landmarks=False) as pose:
            pose.process(np.zeros((64, 64, 3), np.uint8))  # loads the networks
            start_s = time.process_time()
            results.append(follow(video, pose))
            cpu_s += time.process_time() - start_s
    names = [landmark.name.lower() for landmark in mediapipe.solutions.pose.PoseLandmark]
    np.savez(out, *results, names=names, cpu_s=cpu_s)
