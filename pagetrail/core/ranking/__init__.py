"""From a model, live signals and a visitor's pages to a list. ranker.py puts the parts together."""
