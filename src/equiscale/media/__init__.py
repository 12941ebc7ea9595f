"""Reading and writing video and photos, with their tags. Nothing here knows a network."""
