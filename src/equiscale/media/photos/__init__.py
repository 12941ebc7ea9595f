"""The parts behind `media.photo`: a module for each file format and for each kind of metadata."""
