"""Units of work as plain functions that run without Ray."""
