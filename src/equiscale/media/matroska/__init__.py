"""The elements of Matroska and WebM."""
