"""Probing, decoding and writing video."""
