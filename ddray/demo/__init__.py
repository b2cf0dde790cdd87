"""Generated videos of drawn drivers."""
