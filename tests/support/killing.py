"""A job for another process to run, which must be able to import it."""

import os
import signal
import threading

import equiscale
from equiscale.upscaling import assembly


def upscale_until_killed(source, target, settings, moment, delay_s):
    """Is killed `delay_s` after `moment` frames are done or, if that is None, after joining begins."""
    fuse = threading.Timer(delay_s, os.kill, [os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM)])
    join = assembly.join

    def watch_frames(done, total):
        if moment is not None and done >= moment and fuse.ident is None:
            fuse.start()

    def watched_join(*arguments, **keywords):
        if moment is None:
            fuse.start()
        join(*arguments, **keywords)

    assembly.join = watched_join
    equiscale.upscale(source, target, progress=watch_frames, **settings)
    fuse.join()
