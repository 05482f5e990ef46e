"""One set of views, live from the server and as a file."""
