"""Each figure of a run's page as a file of its own."""

import logging
import re
from collections import Counter
from collections.abc import Iterator

from anyascii import anyascii

from ddray.evaluation.runs import Run
from ddray.report.evaluation_page import gallery_of, plots_of
from ddray.report.figures import Plot
from ddray.report.findings import findings_of
from ddray.wording import some_of

log = logging.getLogger(__name__)

LONGEST_NAME = 80
_PREFIXES = {"bars": "accuracy", "boxes": "spread", "matrices": "", "grids": "grid", "losses": "loss"}


def figure_files(run: Run, format: str, frames: bool) -> dict[str, bytes]:
    """Return the content of each file by its name, which is one that LaTeX and any file system take as it is."""
    files, taken, incomplete = {}, Counter[str](), []
    for title, plot in _titled_plots(run, frames):
        stem = "-".join(re.findall("[a-z0-9]+", anyascii(title).lower()))[:LONGEST_NAME]
        taken[stem] += 1
        name = f"{stem}_{taken[stem]}.{format}" if taken[stem] > 1 else f"{stem}.{format}"
        files[name], is_complete = plot.file(format)
        if not is_complete:
            incomplete.append(name)
    if incomplete:
        log.warning("The font lacks some characters of the labels in %s. SVG files keep them.", some_of(incomplete))
    return files


def _titled_plots(run: Run, frames: bool) -> Iterator[tuple[str, Plot]]:
    for kind, plots in plots_of(run, findings_of(run)).items():
        for subject, plot in plots.items():
            short = re.sub(r" matrix of| \(.*", "", subject)
            yield f"{_PREFIXES.get(kind, kind.removesuffix('s'))} {short}", plot
    typical, mistakes = gallery_of(run, frames)
    titles = [*(card.example.action for card in typical), *(f"mistake {rank + 1}" for rank in range(len(mistakes)))]
    for title, card in zip(titles, [*typical, *mistakes], strict=True):
        for kind, shown in (("keyframes", card.keyframes), ("motion", card.motion)):
            if shown:
                yield f"{kind} {title}", shown
