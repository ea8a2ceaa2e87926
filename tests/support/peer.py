"""Many configs through meltano-map-transform in one process, since it sets up global logging.

`python -m tests.support.peer FILE` reads a JSON list of `[config, lines]`. For each it prints the
lines that the peer accepts, what it writes for them and the records that stop it, or null if it
refuses the config or a schema.
"""

import json
import logging
import sys
from contextlib import suppress
from pathlib import Path

from meltano_map_transform.mapper import StreamTransform
from singer_sdk.singerlib.json import deserialize_json


def transform(config, lines):
    mapper = StreamTransform(config=config)
    accepted, written, refused = [], [], []
    for line in lines:
        message = deserialize_json(line)
        handle = getattr(mapper, f"map_{message['type'].lower()}_message")
        try:
            written += [mapper.message_writer.format_message(each) for each in handle(message)]
        except Exception:
            if message["type"] != "RECORD":
                raise
            refused.append(line)
        else:
            accepted.append(line)
    return {"accepted": accepted, "written": written, "refused": refused}


def main():
    logging.disable()
    for config, lines in json.loads(Path(sys.argv[1]).read_bytes()):
        result = None
        with suppress(Exception):
            result = transform(config, lines)
        print(json.dumps(result))


if __name__ == "__main__":
    main()
