import pytest

from riemcl import UserError, place_windows


def test_windows_start_with_each_span_and_stay_within_it():
    windows = place_windows([(0, 7), (7, 9), (20, 24)], 3, 2)
    assert windows.tolist() == [[0, 0, 3], [0, 2, 5], [0, 4, 7], [2, 20, 23]]
    assert place_windows([(0, 7), (7, 9)], [7, 2], 1).tolist() == [[0, 0, 7], [1, 7, 9]]
    assert place_windows([], 3, 2).shape == (0, 3)


def test_too_many_windows_are_refused():
    with pytest.raises(UserError, match="2,000,000 windows"):
        place_windows([(0, 10**12)], 2, 1)
