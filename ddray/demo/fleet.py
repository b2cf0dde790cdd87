"""The demo's vans: drawn drivers on short trips, in files named as a dashcam names them."""

from ddray import storage
from ddray.datasets.draft import SYNTHETIC_MARKER
from ddray.demo.dataset import Script, write_recording

DRIVERS = ("Ana", "Ben", "Chloe")
FIRST_FIGURE = 6
"""Those before it are in the demo's data set."""
TRIPS: tuple[Script, ...] = (
    [("safe_driving", 14), ("phone", 8), ("safe_driving", 12), ("drinking", 5), ("safe_driving", 9)],
    [("safe_driving", 11), ("texting", 7), ("safe_driving", 14), ("dashboard", 4), ("safe_driving", 8)],
)


def write_demo_fleet(folder: str) -> None:
    """Write a folder for each van and a roster, unless they are there already."""
    folder, roster = storage.absolute(folder), ["vehicle,driver,from,to"]
    for number, driver in enumerate(DRIVERS):
        van = f"van-{number + 1}"
        roster.append(f"{van},{driver},2027-01-04 00:00,2027-01-09 00:00")
        for day, script in enumerate(TRIPS, start=4):
            if not storage.exists(path := storage.join(folder, van, f"2027010{day}_08{number}500.mp4")):
                write_recording(path, FIRST_FIGURE + number, script)
    storage.write_bytes(storage.join(folder, "roster.csv"), "\n".join([*roster, ""]).encode())
    storage.write_bytes(storage.join(folder, SYNTHETIC_MARKER), b"")
