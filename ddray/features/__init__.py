"""Pure functions from extracted samples to what models read."""
