"""A grpcio processor that does nothing, and hangs up as early as ours does."""

import sys

import uvloop

from middleout.extproc.replies import UNCHANGED
from middleout.extproc.server import create_server


async def process(_, context):
    for event in "request_headers", "request_body":
        await context.read()
        await context.write(UNCHANGED[event])


async def serve(address):
    server = create_server(process)
    server.add_insecure_port(address)
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1]))
