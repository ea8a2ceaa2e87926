import io

import pytest

from meltano_lineage.events import encode, write_events
from meltano_lineage.events.files import with_encoded_facets


def events():
    """Half of the facets are shared. The others are short-lived, so that their ids recur."""
    shared = {"documentation": {"description": "a NUL: \0"}}
    for number in range(3000):
        own = {"documentation": {"description": f"{number:1000}"}}
        yield {
            "inputs": [{"name": "read", "facets": shared, "inputFacets": {"rows": number}}],
            "outputs": [{"name": "written", "facets": own}],
        }


def test_facets_that_are_encoded_once_give_the_same_bytes():
    stream = io.BytesIO()
    assert write_events(with_encoded_facets(events()), stream) == 3000
    assert stream.getvalue().splitlines() == [encode(event) for event in events()]


def test_the_events_before_an_error_are_written():
    def failing():
        yield {"eventType": "START"}
        raise LookupError

    stream = io.BytesIO()
    with pytest.raises(LookupError):
        write_events(failing(), stream)
    assert stream.getvalue() == b'{"eventType":"START"}\n'
