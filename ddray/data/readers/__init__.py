"""Readers that turn manifests, folders and public data sets into a list of clips, without decoding any."""

from ddray.data.readers.forms import read_dataset, read_inputs

__all__ = ["read_dataset", "read_inputs"]
