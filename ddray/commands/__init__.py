"""The Python API: one file per command, which reads from top to bottom as that command's steps."""
