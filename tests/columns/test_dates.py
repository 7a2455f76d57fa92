import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from densefit.columns import CALENDAR, Encoder

TIMES = pd.Series(pd.date_range("1969-03-01", periods=200, freq="3001min"))


def test_calendar_agrees_with_pandas():
    seconds = np.arange(-4 * 10**9, 8 * 10**9, 80_000)
    dates = pd.to_datetime(seconds, unit="s")
    for name, part in CALENDAR.items():
        assert_array_equal(
            part.formula(seconds.astype(float)), getattr(dates, name.replace("weekday", "day_of_week"))
        )


@pytest.mark.parametrize(
    ("step", "periods", "parts"),
    [("h", 5, []), ("h", 48, ["hour"]), ("D", 90, ["weekday"]), ("W", 60, ["month"])],
)
def test_parts_appear_where_they_vary_and_the_cycle_is_covered(step, periods, parts):
    encoder = Encoder.fit(pd.DataFrame({"t": pd.date_range("2021-05-02", periods=periods, freq=step)}))
    assert [feature.name for feature in encoder.features] == ["t", *(f"t.{part}" for part in parts)]


def test_zones_units_and_text_do_not_change_the_result():
    encoder = Encoder.fit(TIMES.to_frame("t"))
    expected = encoder.transform(TIMES.to_frame("t"), float)
    zoned = TIMES.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    for times in (zoned, zoned.astype(str), zoned.astype(object), TIMES.dt.as_unit("s"), TIMES.astype(str)):
        X = times.to_frame("t")
        assert_array_equal(encoder.transform(X, float), expected)
        assert_array_equal(Encoder.fit(X).transform(X, float), expected)


def test_values_without_a_clear_meaning_are_refused():
    encoder = Encoder.fit(TIMES.to_frame("t"))
    assert_array_equal(encoder.transform([[np.nan]]), np.zeros((1, 4)))
    for value in (20200101, "01/02/2020"):
        with pytest.raises(ValueError, match="'t': expected dates"):
            encoder.transform([[value]])


def test_gradient_is_per_second():
    X = (TIMES + pd.Timedelta(seconds=30)).to_frame("t")
    encoder, second = Encoder.fit(X), pd.Timedelta(seconds=1)
    change = (encoder.transform(X + second, float) - encoder.transform(X - second, float)) / 2
    assert_allclose(encoder.chain(X, np.ones((200, 4)))[:, 0], change.sum(axis=1), rtol=1e-6)
