"""Manifests, folders and public data sets as a list of clips, read without decoding any."""
