"""The whole pipeline with nothing to set up."""
