"""The architecture of `best`."""
