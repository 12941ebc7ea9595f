"""A page for looking around 360 pictures and comparing two, and the local server behind it."""
