import pytest

from ddray.commands.options import settings_from
from ddray.errors import InputError
from ddray.settings import make_settings


def test_the_roster_is_absolute_and_the_zone_is_spelt_as_the_database_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = {"roster": "shifts.csv", "time_zone": "america/new york", "pattern": "_(?P<lens>[FI])"}
    settings = settings_from({"config": {"fleet": given}})
    assert (settings.fleet.roster, settings.fleet.time_zone) == (str(tmp_path / "shifts.csv"), "America/New_York")
    assert make_settings(settings.model_dump(mode="json")).fleet == settings.fleet


@pytest.mark.parametrize(
    ("fleet", "message"),
    [
        ({"pattern": "(?<lens>.)"}, r"fleet.pattern: .* is not a regular expression.*\(\?P<lens>"),
        ({"pattern": r"van-(\d+)"}, "has no named group"),
        ({"pattern": "(?P<vehicel>.)"}, 'unknown group "vehicel". Did you mean "vehicle"'),
        ({"pattern": "(?P<year>.)(?P<month>.)(?P<day>.)"}, "also needs a group for the hour, minute"),
        ({"pattern": 7}, "fleet.pattern: Input should be"),
        ({"time_zone": "Europe/Berln"}, 'Did you mean "Europe/Berlin"'),
        ({"time_zone": "+02:00"}, "is not a time zone"),
    ],
)
def test_a_wrong_setting_is_explained(fleet, message):
    with pytest.raises(InputError, match=message):
        make_settings({"fleet": fleet})
