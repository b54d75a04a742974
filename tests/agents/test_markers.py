import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkx.agents.markers import MarkerFilter


def filtered(pieces, sources=4):
    markers = MarkerFilter(sources)
    return "".join(map(markers.feed, pieces)) + markers.flush()


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ("Ten days [1]. Or not [5] [0].", "Ten days [1]. Or not."),
        ("十天【2】，或［3］。", "十天[2]，或[3]。"),
        ("See [1, 7, 3] and [2-9] [Source 1] [^4].", "See [1][3] and [2][3][4] [1] [4]."),
        ("In [2024], `a[7]` is\n```\nb[9]\n\nc[8]\n```\nso [9].", "In [2024], `a[7]` is\n```\nb[9]\n\nc[8]\n```\nso."),
        ("A stray ` tick.\n\nThen [9].", "A stray ` tick.\n\nThen."),
        (r"[9](https://example.com) and \[9] and [", r"[9](https://example.com) and \[9] and ["),
    ],
)
def test_markers_are_normalised_and_unknown_ones_dropped_however_the_stream_is_cut(reply, shown):
    assert filtered([reply]) == filtered(list(reply)) == shown


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(["[", "]", "【", "】", "1", "7", ",", " ", "a", "`", "\n", "\\", "("]), max_size=25))
def test_cutting_the_stream_never_changes_the_text(pieces):
    assert filtered(pieces) == filtered(["".join(pieces)])
