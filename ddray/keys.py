"""Keys that name a result after everything it depends on."""

import hashlib
import json


def make_key(*parts: object) -> str:
    """Return 24 hex digits that change when any of the JSON-compatible `parts` does."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def seed_from(key: str) -> int:
    """Return a 31-bit seed, which every random generator accepts."""
    return int(key[:8], 16) >> 1
