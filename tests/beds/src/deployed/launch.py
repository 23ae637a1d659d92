"""Runs ministack until standard input closes, which it does however the parent ends."""

import os
import signal
import sys
import threading

from ministack.app import main


def end_with_parent():
    sys.stdin.read()
    # The parent made this a process group of its own, so this takes the Lambda workers along.
    os.killpg(os.getpid(), signal.SIGKILL)


threading.Thread(target=end_with_parent, daemon=True).start()
main()
