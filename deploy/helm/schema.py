"""Write the chart's values.schema.json: values.schema.yaml, plus the schema of our config."""

import json
import sys
from pathlib import Path

import msgspec
import yaml

from middleout.config.schema import Config

# The chart derives these from other values, so it refuses them under `config`.
SET_BY_THE_CHART = {"Listen": ["grpc", "admin", "tls"], "MiddleOut": ["enabled"]}


def values_schema():
    schema = yaml.safe_load(Path(__file__).with_name("values.schema.yaml").read_bytes())
    _, sections = msgspec.json.schema_components([Config], ref_template="#/definitions/{name}")
    for section, keys in SET_BY_THE_CHART.items():
        for key in keys:
            del sections[section]["properties"][key]
    schema["definitions"] |= sections
    return closed(schema)


def closed(node):
    """The same schema, in which every object that lists its properties refuses others."""
    if isinstance(node, list):
        return list(map(closed, node))
    if not isinstance(node, dict):
        return node
    strict = {"type": "object", "additionalProperties": False} if "properties" in node else {}
    return strict | {key: closed(value) for key, value in node.items()}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(values_schema(), indent=2) + "\n")
