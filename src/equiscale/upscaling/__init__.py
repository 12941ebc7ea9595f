"""Upscaling jobs: plan, run the segments, assemble."""
