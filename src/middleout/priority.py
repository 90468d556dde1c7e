"""Let the request path have the CPU first."""

import os
import sys
import threading

_NICENESS = 10


def lower_thread_priority() -> None:
    if sys.platform == "linux":  # elsewhere a priority is the whole process's
        thread = threading.get_native_id()
        os.setpriority(os.PRIO_PROCESS, thread, os.getpriority(os.PRIO_PROCESS, thread) + _NICENESS)
