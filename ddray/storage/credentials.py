"""Keeping credentials out of messages, which may quote an address or another library's error."""

import os
import re

USER_AND_PASSWORD = re.compile(r"(?<=://)[^/:@\s]+:[^@\s]+@")
_SIGNED_QUERY = re.compile(r"(?<=\?)[^\s\"']*(?:signature|token|credential|sig)=[^\s\"']*", re.IGNORECASE)
_SECRET_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN", "RAY_AUTH_TOKEN")
_SHORTEST_SECRET = 8


def without_credentials(text: str) -> str:
    for name in _SECRET_VARIABLES:
        if len(secret := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return _SIGNED_QUERY.sub("***", USER_AND_PASSWORD.sub("***@", text))
