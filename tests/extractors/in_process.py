"""From a user's files to descriptors by the steps that a job runs, with no cluster."""

from functools import cache, partial

import numpy as np

from ddray.datasets.forms import read_inputs
from ddray.descriptors.catalogue import DESCRIPTORS, describe
from ddray.extractors.extraction import store_chunk
from ddray.extractors.inventory import identify
from ddray.extractors.plan import ExtractionPlan
from ddray.keys import make_key
from ddray.settings import make_settings
from ddray.skeleton import Joint
from ddray.store.recording import Recording
from ddray.store.store import Store


class Worker:
    """Keeps its networks and its store from one input to the next."""

    def __init__(self, store, features=("pose", "motion"), **config):
        self._config, self._store = config, Store.open(str(store))
        self._plan = ExtractionPlan.make(make_settings(config), features)

    def excerpts(self, path, **config):
        """Return an Excerpt for each clip of an INPUT, by name. `config` may set cameras and the data set."""
        settings = make_settings(self._config, config)
        dataset = read_inputs(path, settings.dataset)
        assert dataset.problems == ()
        identified = cache(partial(identify, settings))
        found = {}
        for entry in dataset.entries:
            source, identity = entry.source, identified(entry.source)
            camera = settings.camera_for(source.path)
            keys = {name: make_key(each) for name, each in self._plan.identities(camera, source.has_pictures).items()}
            span = Recording(source, camera, identity.content_id, identity.info, keys).span(entry.start_s, entry.end_s)
            for chunk in span.chunks:
                store_chunk(self._store, self._plan, chunk)
            found[entry.name] = self._store.read_excerpt(span, keys)
        return found

    def excerpt(self, path, **config):
        (only,) = self.excerpts(path, **config).values()
        return only


def described(excerpt):
    """Return every descriptor that the excerpt gives."""
    return describe(excerpt, DESCRIPTORS.names())


def joints(excerpt):
    """Return the (frames, 18, 2) joints, in heights of the picture."""
    return excerpt.samples["pose"].values[..., :2] / excerpt.frame_size[1]


def has_driver(excerpt):
    return np.isfinite(joints(excerpt)[:, Joint.NECK, 0])


def pose_distance(excerpt, other):
    """Return the mean distance between the two's heads, necks and arms, in heights of the picture."""
    return np.linalg.norm(joints(excerpt) - joints(other), axis=-1)[:, : Joint.RIGHT_HIP].mean()


def phog_similarity(excerpt, other):
    first, second = (describe(each, ["phog"])["phog"] for each in (excerpt, other))
    return first @ second / (np.linalg.norm(first) * np.linalg.norm(second))
