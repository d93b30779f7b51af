import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from leanagentrl.episode.trace import common_start
from leanagentrl.inference.prefix_index import PrefixIndex

# These tokens share some of their bytes.
sequences = st.lists(st.sampled_from([1, 256, 257, 65_537]), max_size=5).map(
    lambda each: np.array(each, np.int32)
)


@given(st.lists(sequences), st.lists(sequences), sequences)
def test_the_nearest_has_the_longest_common_start(first, later, wanted):
    index = PrefixIndex((tokens, tokens) for tokens in first)
    for tokens in later:
        index.add(tokens, tokens)
    if first or later:
        shared, found = index.nearest(wanted)
        assert (
            shared == common_start(found, wanted) == max(common_start(each, wanted) for each in first + later)
        )
    else:
        assert index.nearest(wanted) is None
