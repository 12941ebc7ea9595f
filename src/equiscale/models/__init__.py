"""Networks, their cards, the shipped weights and the runner that serves them all."""
