"""What a site's owner is shown about it: traffic, clusters, rules, pitfalls, groups, and the lists' quality."""
