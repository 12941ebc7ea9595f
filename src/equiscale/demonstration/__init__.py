"""The demo: a scene of our own, shrunk, compressed and upscaled."""
