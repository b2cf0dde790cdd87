"""DINOv2-small."""
