"""The default decoder of packed photos."""
