"""Settings for cutting recordings at their movements."""

from ddray.settings.section import Section


class SegmentSettings(Section):
    pass
