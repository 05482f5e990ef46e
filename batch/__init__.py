"""Work on a whole site at once: the model, exports and checks."""
