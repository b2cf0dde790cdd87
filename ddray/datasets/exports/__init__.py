"""What labelling tools save. Each format is listed in `tools.FORMATS`."""
