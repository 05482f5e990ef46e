"""What runs: the pipeline, the worker, the demo and the command line."""
