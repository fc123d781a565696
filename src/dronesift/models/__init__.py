"""Networks, their losses and the model file."""
