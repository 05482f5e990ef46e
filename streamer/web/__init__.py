"""The HTTP API and the tracker."""
