"""What the readers of public data sets share."""

import re
from collections.abc import Collection

from ddray.datasets.draft import Draft
from ddray.datasets.table import plain
from ddray.errors import InputError, did_you_mean
from ddray.wording import quoted, some_of


def choose_view(draft: Draft, data_set: str, views: Collection[str], usual: str) -> str:
    """Return the one camera to read. Two would show the same moment twice."""
    by_plain_name = {plain(view): view for view in sorted(views)}
    wanted = draft.settings.view or (usual if usual in views else min(views))
    if plain(wanted) not in by_plain_name:
        hint = did_you_mean(wanted, views) or f" It has {some_of(sorted(views))}."
        raise InputError(f'dataset.view is "{wanted}", which this copy of {data_set} does not have.{hint}')
    view = by_plain_name.pop(plain(wanted))
    others = f" The setting dataset.view chooses {some_of(list(by_plain_name.values()))}." if by_plain_name else ""
    draft.notes.append(f'Read as {data_set}, view "{view}".{others}')
    return view


def frame_number(value: object) -> int:
    if not re.fullmatch(r"-?\d{1,12}(\.0+)?", str(value)):
        raise InputError(f"{quoted(str(value))} is not a frame number.")
    return int(float(str(value)))
