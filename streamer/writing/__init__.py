"""Changing a site's state, in any store and with no Kafka: the pipeline, and the steps that it is made of."""
