"""The performer as a recording's path tells it."""

import posixpath

from ddray.datasets.draft import Draft
from ddray.errors import InputError

ADVICE = "Name its field as dataset.columns.performer, or set dataset.performer_folder or dataset.performer_pattern."


def is_in_paths(draft: Draft) -> bool:
    return bool(draft.settings.performer_folder or draft.settings.performer_pattern)


def performer_in_path(draft: Draft, path: str) -> str:
    if pattern := draft.settings.performer_pattern:
        name = posixpath.relpath(path, draft.root)
        if match := pattern.search(name):
            return next(filter(None, match.groups()), match[0])
        raise InputError(f'dataset.performer_pattern "{pattern.pattern}" finds no performer in "{name}".')
    folders, levels = path.removeprefix("s3://").strip("/").split("/")[:-1], draft.settings.performer_folder or 1
    if levels > len(folders):
        raise InputError(f'dataset.performer_folder is {levels}, but "{path}" has fewer folders above it.')
    return folders[-levels]
