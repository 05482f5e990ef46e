"""The same backlog, drained through each way of securing and spreading the servers."""

from benchmarks.drain import drain_with_pagetrail, in_pieces
from scripts.redis_servers import cluster_redis, sentinel_redis, single_redis
from scripts.secured_kafka import PASSWORD, USER, secured_kafka
from scripts.servers import free_port
from streamer.intake.loading import publish


def compare_set_ups(hits, settings):
    def drain(name, **given):
        drained = drain_with_pagetrail(hits, settings.model_copy(update=given))
        print(f"  {name:<46}{drained.hits_a_second:>12,.0f} hits/s   peak {drained.peak_megabytes:.0f} MB", flush=True)

    with secured_kafka() as broker:
        settings, files = (
            settings.model_copy(update={"kafka_brokers": broker.addresses["PLAINTEXT"]}),
            broker.certificates,
        )
        publish(in_pieces(hits), settings)
        broker.allow("group", settings.site, "Read")
        for topic in settings.topic, f"{settings.topic}-dead-letters", f"{settings.site}-control":
            broker.allow("topic", topic, "Read", "Write", "Create")

        port, tls = free_port(), ["--tls-cert-file", files.server_cert, "--tls-key-file", files.server_key]
        with single_redis("--tls-port", port, "--tls-auth-clients", "no", *tls) as server:
            drain("One Redis, no TLS", redis_url=server.url)
            drain(
                "Kafka with TLS and SCRAM, Redis with TLS",
                redis_url=f"rediss://127.0.0.1:{port}?ssl_ca_certs={files.ca}",
                kafka_brokers=broker.addresses["SASL_SSL"],
                kafka_sasl_mechanism="SCRAM-SHA-512",
                kafka_username=USER,
                kafka_password=PASSWORD,
                kafka_ca_file=str(files.ca),
            )
        with sentinel_redis() as pair:
            drain("Sentinel, with a replica", redis_url=pair.url)
        with cluster_redis() as cluster:
            drain("A Cluster of three, with three shards", redis_url=cluster.url, shards=3)
