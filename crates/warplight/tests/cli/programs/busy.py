"""Python whose time is known. With an argument, it also launches through the stand-ins."""

import ctypes
import sys
import threading
import time


def rechnen_ä():
    for _ in range(200):
        sum(range(100_000))  # the hot line


class Loader:
    def fetch(self):
        time.sleep(0.4)  # the blocked line


def launch(cuda):
    for _ in range(3):
        cuda.standin_launch(b"near")  # the launching line


def train(cuda):
    cuda.cuInit(0)
    launch(cuda)
    cuda.standin_launch_from_helper(b"far")  # the line with a helper
    thread = threading.Thread(target=launch, args=[cuda])
    thread.start()
    thread.join()


if sys.argv[1:]:
    train(ctypes.CDLL("libcuda.so.1"))
else:
    worker = threading.Thread(target=Loader().fetch)
    worker.start()
    worker.join()
    rechnen_ä()
    Loader().fetch()
