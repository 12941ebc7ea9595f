"""ResVR (Li et al., 2024): joint rescaling and viewport rendering."""
