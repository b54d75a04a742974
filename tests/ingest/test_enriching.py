import pytest

from sparkx.commands.progress import Pace
from sparkx.ingest.enriching import enrich


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("差旅管理办法，自 2024 年 3 月 1 日起施行，适用于 IT 部门。", {"language": "zh", "date": "2024-03-01"}),
        ("Issued on 3rd March 2024, replacing 2020-01-05, by 李雷.", {"language": "en", "date": "2024-03-03"}),
        ("Not 2024-13-45 and not 01/02/2024, but Feb. 9, 2021.", {"language": "en", "date": "2021-02-09"}),
        ("経費精算はシステムから申請してください。", {"language": "other"}),
        ("Правила командировок", {"language": "other"}),
    ],
)
def test_language_and_the_first_unambiguous_date(text, expected):
    assert enrich(text) == expected


def test_the_time_left_follows_the_recent_pace_and_starts_again_with_a_new_stage():
    pace = Pace()
    assert pace.seconds_left(0, 0, 100) is None
    assert pace.seconds_left(10, 20, 100) == 40
    assert pace.seconds_left(11, 0, 100) is None
