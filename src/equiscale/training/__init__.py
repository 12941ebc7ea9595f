"""Training data, degradations, losses and the one loop for every model."""
