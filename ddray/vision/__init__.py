"""Pose estimators, image backbones and their weights."""
