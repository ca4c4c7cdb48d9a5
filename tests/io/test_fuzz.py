from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.fuzz import SEEDS, survives

edits = st.tuples(st.integers(0, 90), st.integers(0, 6), st.text('\n\r\t ,;"#[]{}.-019eé', max_size=3))


@settings(max_examples=400)
@given(st.sampled_from(SEEDS), st.lists(edits, max_size=4))
def test_damaged_tables_give_a_reply_or_a_problem(data, changes):
    for start, length, text in changes:
        data = data[:start] + text.encode() + data[start + length :]
    assert survives(data)
