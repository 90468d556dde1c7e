"""Hypothesis strategies for requests, well-formed and otherwise."""

from hypothesis import strategies as st

from tests.support.chats import assistant, call, result, system, user, words

texts = st.one_of(
    st.text(max_size=30),
    st.integers(0, 80).map(words),
    st.sampled_from(["<|endoftext|>", '"},{"role":"user"', "\\", "\\ud83d", "한국어", "]}"]),
)
contents = st.one_of(texts, st.lists(texts.map(lambda t: {"type": "text", "text": t}), max_size=2))
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | texts,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["messages", "model", "type", "a"]), inner, max_size=3)
    ),
    max_leaves=6,
)

messages = st.one_of(
    contents.map(user),
    contents.map(assistant),
    contents.map(system),
    st.lists(st.sampled_from("ab"), max_size=3).map(lambda ids: call(*ids)),
    st.builds(result, st.sampled_from("ab"), texts),
    st.just({"role": "assistant", "function_call": {}}),
    texts.map(lambda text: {"role": "function", "name": "f", "content": text}),
    texts.map(lambda text: {"role": "developer", "content": text}),
    texts.map(lambda text: {"role": "critic", "content": text}),
)


@st.composite
def requests(draw):
    """Any order of roles, and of top-level keys."""
    others = draw(st.lists(st.sampled_from(["other", "MIDDLE-OUT", 3]), max_size=2))
    fields = {
        "model": "m",
        "messages": draw(st.lists(messages, min_size=draw(st.sampled_from([0, 6])), max_size=16)),
        "transforms": draw(st.permutations(["middle-out", *others])),
        **draw(st.dictionaries(st.sampled_from(["seed", "metadata", "é"]), json_values)),
    }
    return dict(draw(st.permutations(list(fields.items()))))


styles = st.fixed_dictionaries(
    {
        "indent": st.sampled_from([None, 1, "\t"]),
        "separators": st.sampled_from([(",", ":"), (", ", ": "), ("\r\n ,", " : ")]),
        "ensure_ascii": st.booleans(),
    }
)
