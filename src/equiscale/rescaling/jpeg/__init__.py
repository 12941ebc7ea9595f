"""A baseline JPEG coder that spends a given number of bytes where they lower the error most."""
