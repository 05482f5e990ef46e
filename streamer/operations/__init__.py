"""What an operator does to a site."""
