"""Markdown tables whose lines appear as they are measured."""

import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil


def machine() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    return f"{named[1] if named else platform.machine()}, {psutil.cpu_count()} logical cores"


def print_header(columns: Sequence[str]) -> None:
    print()
    print_line(columns)
    print_line("---" for _ in columns)


def print_line(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
