"""A throwaway Kafka broker on loopback, which can be stopped and started again."""

import time
from contextlib import ExitStack, contextmanager

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.environment import LOOPBACK, free_port, run
from tests.support.java import jars, java, serving

ARTIFACT = "org.apache.kafka:kafka_2.13:4.1.2"
CLUSTER_ID = "bWVsdGFuby1saW5lYWdlIQ"
PARTITIONS = 3
PATIENCE = 60


class Broker:
    def __init__(self, folder):
        self.address = f"{LOOPBACK}:{free_port()}"
        self._client = {"bootstrap.servers": self.address, "log_level": 0}
        self._classes = jars(ARTIFACT, dependencies=True) / "*"
        self._config = folder / "server.properties"
        self._process = ExitStack()
        controller = f"{LOOPBACK}:{free_port()}"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            # A killed broker may register again only once its old session is over.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
        }
        self._config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        run(*self._java("kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c"))

    def start(self):
        log = self._config.with_name("server.log")
        self._process.enter_context(serving(self._java("kafka.Kafka"), log, self._is_ready))

    def stop(self):
        self._process.close()

    def create_topic(self, topic):
        admin = AdminClient(self._client)
        admin.create_topics([NewTopic(topic, PARTITIONS)])[topic].result(PATIENCE)

    def messages(self, topic):
        """All that a topic holds, in order within each partition."""
        options = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self._client | options)
        found, ended = [], set()
        deadline = time.monotonic() + PATIENCE
        try:
            consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
            while len(ended) < PARTITIONS:
                assert time.monotonic() < deadline, f"{topic} could not be read to its end"
                if (message := consumer.poll(1)) is None:
                    continue
                if not (error := message.error()):
                    found.append(message)
                elif error.code() == error._PARTITION_EOF:
                    ended.add(message.partition())
        finally:
            consumer.close()
        return found

    def _java(self, *arguments):
        return java("-cp", self._classes, *arguments, self._config)

    def _is_ready(self):
        try:
            cluster = AdminClient(self._client).list_topics(timeout=1)
        except KafkaException:
            return False
        partitions = [p for topic in cluster.topics.values() for p in topic.partitions.values()]
        return cluster.brokers and all(partition.leader > 0 for partition in partitions)


@contextmanager
def running_kafka(folder):
    broker = Broker(folder)
    try:
        broker.start()
        yield broker
    finally:
        broker.stop()
