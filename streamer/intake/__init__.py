"""Files on their way in: reading them once or as they grow, and accounting for every line."""
