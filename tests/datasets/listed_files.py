"""Readers never open a recording, so empty files will do for most of their tests."""


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def summary(dataset):
    """The clips of a data set that has no problems."""
    assert dataset.problems == ()
    return [
        (entry.source.path.rsplit("/")[-1], entry.performer, entry.action, entry.start_s, entry.end_s)
        for entry in dataset.entries
    ]
