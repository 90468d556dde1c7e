"""`helm test`: the processor behind the Service is ready, with its config and limits in force."""

import sys
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

MUST_BE_ONE = {
    "middleout_config_is_current": "the config was refused, and an older one is in use",
    "middleout_limits_source_up": "a source of limits can't be read",
}


def read(path):
    try:
        with urlopen(sys.argv[1] + path, timeout=10) as response:
            return response.read().decode()
    except OSError as error:
        sys.exit(f"{sys.argv[1]}{path}: {error}")


read("/readyz")
faults = [
    f"{MUST_BE_ONE[sample.name]} {sample.labels or ''}"
    for family in text_string_to_metric_families(read("/metrics"))
    for sample in family.samples
    if sample.name in MUST_BE_ONE and sample.value != 1
]
if faults:
    sys.exit("\n".join(faults))
print("ready, with its config and limits in force")
