"""`middleout serve`"""

import os
from argparse import Namespace


def run(arguments: Namespace) -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its lines aren't JSON; read at import
    from middleout.service.run import serve

    serve(arguments.config)
