"""What producers and readers of lists call."""
