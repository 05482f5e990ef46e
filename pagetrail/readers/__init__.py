"""Files and Kafka messages in, hits out."""
