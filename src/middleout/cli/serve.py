"""`middleout serve`"""

import os
from argparse import Namespace

from middleout.cli.common import UsageError


def run(arguments: Namespace) -> None:
    if not 1 <= arguments.workers <= 256:
        raise UsageError("--workers must be from 1 to 256")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its lines aren't JSON; read at import
    from middleout.service.run import serve

    serve(arguments.config, arguments.workers)
