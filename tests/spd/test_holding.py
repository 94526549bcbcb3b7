import pytest

from riemcl.spd.holding import joined_early


@pytest.mark.parametrize("count", [1, 7, 8, 9, 64, 511, 600])
def test_joining_early_keeps_the_order_and_holds_few_parts(count):
    sizes = []

    def join(parts):
        sizes.append(len(parts))
        return [item for part in parts for item in part]

    assert joined_early(([k] for k in range(count)), join) == list(range(count))
    assert max(sizes) <= 21
