"""A job for another process to run, which must be able to import it."""

import os
import signal
import threading
import time

import equiscale


def upscale_until_killed(source, target, settings, moment, delay_s):
    """Is killed outright, `delay_s` after `moment` frames are done."""
    kill = [os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM)]

    def light_fuse(done, total):
        if done >= moment:
            threading.Timer(delay_s, os.kill, kill).start()

    equiscale.upscale(source, target, progress=light_fuse, **settings)
    time.sleep(60)
