"""Tables, sitemaps and HTML in, entries of the page catalogue out."""
