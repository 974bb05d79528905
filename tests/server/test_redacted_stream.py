"""A secret never gets through a stream, wherever the pieces end, and other text is left alone."""

from hypothesis import given
from hypothesis import strategies as st

from mineclawd_net.redaction import RedactedStream, Redactor

SECRETS = ["ab1ab2cd", "b1ab2cdb1x", "a.*a1aaa"]
_PARTS = st.sampled_from([*SECRETS, "ab1", "ab1a", "b1ab2", "a.*a", "a", " ", "word"])


@given(st.lists(_PARTS, max_size=6).map("".join), st.lists(st.integers(0, 40)).map(sorted))
def test_any_split_hides_the_secrets_and_keeps_the_rest(text, cuts):
    redact = Redactor()
    redact.learn(SECRETS)
    stream = RedactedStream(redact)
    pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    shown = "".join(map(stream.feed, pieces)) + stream.finish()
    assert not any(secret in shown for secret in SECRETS)
    assert shown == text or any(secret in text for secret in SECRETS)
