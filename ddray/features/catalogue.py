"""Every descriptor that a model can ask for by name."""

from collections.abc import Iterable

from ddray.data.excerpt import Excerpt
from ddray.features import backbone_descriptors, fusion_descriptors, motion_descriptors, skeleton_descriptors
from ddray.features.descriptor import Clip, Descriptor

DESCRIPTORS: dict[str, Descriptor] = {
    name: descriptor
    for module in (skeleton_descriptors, motion_descriptors, backbone_descriptors, fusion_descriptors)
    for descriptor in module.DESCRIPTORS
    for name in descriptor.names
}


def descriptors_of(names: Iterable[str]) -> list[Descriptor]:
    return list(dict.fromkeys(DESCRIPTORS[name] for name in names))


def features_read_by(names: Iterable[str]) -> set[str]:
    return {feature for descriptor in descriptors_of(names) for feature in descriptor.reads}


def describe(excerpt: Excerpt, names: Iterable[str]) -> Clip:
    """Return the named descriptors, less those whose input the excerpt lacks."""
    available = {feature for feature, samples in excerpt.samples.items() if len(samples.times_s)}
    possible = [descriptor for descriptor in descriptors_of(names) if available.issuperset(descriptor.reads)]
    return {name: array for descriptor in possible for name, array in descriptor.compute(excerpt).items()}
