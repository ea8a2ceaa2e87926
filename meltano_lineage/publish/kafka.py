"""Delivery to Kafka. The client's own `emit` returns whether or not the broker took the event."""

from __future__ import annotations

import logging
import math
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from openlineage.client.transport.kafka import KafkaTransport

from meltano_lineage.events import Event, encode
from meltano_lineage.publish.destination import (
    DeliveryError,
    NoAnswerError,
    RefusedError,
    RejectedError,
    longer,
)

_ACKS = {"acks", "request.required.acks", "message.timeout.ms"}  # decided here, under any alias
_REJECTIONS = {"MSG_SIZE_TOO_LARGE", "INVALID_RECORD", "RECORD_LIST_TOO_LARGE"}
_REFUSALS = {
    "_AUTHENTICATION",
    "_SSL",
    "_UNKNOWN_TOPIC",
    "CLUSTER_AUTHORIZATION_FAILED",
    "SASL_AUTHENTICATION_FAILED",
    "TOPIC_AUTHORIZATION_FAILED",
    "TOPIC_EXCEPTION",
    "UNKNOWN_TOPIC_OR_PART",
}


class KafkaDestination:
    def __init__(
        self, transport: type[KafkaTransport], config: dict[str, Any], timeout: float
    ) -> None:
        producer = {key: value for key, value in config["config"].items() if key not in _ACKS}
        self._problems: list[KafkaError] = []
        config["config"] = {
            "linger.ms": 0,
            "enable.idempotence": True,
            "topic.metadata.propagation.max.ms": int(timeout * 500),
            **producer,
            "acks": "all",
            "delivery.timeout.ms": int(longer(timeout, math.inf) * 1000),
            "logger": logging.getLogger("openlineage.kafka"),
            "error_cb": self._problems.append,
        }
        self._transport = transport(transport.config_class.from_dict(config))
        self._timeout = timeout
        servers = str(producer.get("bootstrap.servers", "")).replace(" ", "").split(",")
        self.name = f"kafka://{','.join(sorted(servers))}/{self._transport.topic}"

    def send(self, event: Event, patience: float) -> None:
        seconds = longer(self._timeout, patience)
        transport, answers = self._transport, []
        assert transport.producer is not None
        try:
            transport.producer.produce(
                transport.topic,
                key=transport.message_key or _partition_key(event),
                value=encode(event),
                on_delivery=lambda error, _: answers.append(error),
            )
            transport.producer.flush(seconds)
        except KafkaException as error:
            answers = [error.args[0]]
        finally:
            if not answers:
                transport.producer.purge()  # or it would arrive later, unrecorded
        if not answers or answers[0] is not None:
            raise self._failure(answers, seconds)
        self._problems.clear()

    def close(self) -> None:
        self._transport.close(0)

    def _failure(self, answers: list[KafkaError | None], seconds: float) -> DeliveryError:
        codes = [error.name() for error in (*answers, *self._problems) if error]
        self._problems.clear()
        if codes and codes[0] in _REJECTIONS:
            return RejectedError(f"{self.name} answered {codes[0]}.")
        if refusal := next((code for code in codes if code in _REFUSALS), None):
            return RefusedError(
                f"{self.name} answered {refusal.lstrip('_')}.",
                "Check the topic and the credentials.",
            )
        return NoAnswerError(f"{self.name} acknowledged nothing within {seconds:.0f} s.")


def _partition_key(event: Event) -> str:
    """The client's key, which keeps a job and all its children in order on one partition."""
    parent = event["run"]["facets"].get("parent", event)
    job = parent.get("root", parent)["job"]
    return f"run:{job['namespace']}/{job['name']}"
