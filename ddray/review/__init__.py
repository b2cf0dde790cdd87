"""The page for watching and labelling."""
