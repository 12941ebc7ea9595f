"""Packing a panorama into a small JPEG, and rendering views from it."""
