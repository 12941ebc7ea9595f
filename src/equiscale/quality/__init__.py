"""Measures of 360 picture quality."""
