"""From listed clips to their descriptors: extraction, then CPU tasks."""

from collections.abc import Sequence

from ddray.data.recording import Span
from ddray.errors import DdrayError
from ddray.features.catalogue import descriptors_of
from ddray.pipeline.extraction import fill_store
from ddray.pipeline.inventory import Inventory
from ddray.pipeline.job import Job
from ddray.pipeline.stage import Failed, Stage, run_stage
from ddray.steps.describe import FOLDER, Batch, DescribedClips, Describer, batches_of

LONGEST_CLIP_S = 1800


def extract_clips(job: Job, inventory: Inventory) -> None:
    """Fill the store with the chunks that the clips lie in."""
    fail_long_clips(inventory)
    fill_store(job, inventory, (chunk for _, span in inventory.clips for chunk in span.chunks))


def fail_long_clips(inventory: Inventory) -> None:
    for entry, span in inventory.clips:
        if span.end_s - span.start_s > LONGEST_CLIP_S:
            inventory.refused[entry.name] = (
                f"a clip may last {LONGEST_CLIP_S // 60} minutes, and this one lasts "
                f"{(span.end_s - span.start_s) / 60:.0f}. List spans of it, or use `ddray detect`"
            )


def describe_clips(job: Job, spans: Sequence[Span], names: Sequence[str]) -> DescribedClips:
    batches = batches_of(spans)
    finished = job.store.finished(FOLDER)
    descriptors = descriptors_of(names)
    missing = (
        (batch, [each.names[0] for each in descriptors if batch.file_name(each) not in finished]) for batch in batches
    )
    pending = [work for work in missing if work[1]]
    store = job.store
    stage = Stage[tuple[Batch, list[str]], None]("Describing", "group", lambda _: Describer(store))
    with job.timing("features"):
        for _, outcome in run_stage(job.cluster, stage, pending, len(batches) == 1 and not job.cluster.is_running):
            if isinstance(outcome, Failed):
                raise DdrayError(f"The features of a batch of clips could not be computed: {outcome.reason}")
    return DescribedClips.locate(job.store, batches, names)
