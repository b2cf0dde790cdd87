"""Settings for finding events in long recordings."""

from ddray.settings.section import Section


class DetectSettings(Section):
    pass
