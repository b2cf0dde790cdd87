"""Changed copies of a manifest."""

import csv


def rows_of(folder):
    """The rows of a data set's manifest, with absolute paths."""
    with open(folder / "manifest.csv", newline="") as file:
        return [{**row, "path": str(folder / row["path"])} for row in csv.DictReader(file)]


def write_manifest(path, rows):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path
