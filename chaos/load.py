"""Publishing the traffic."""

from functools import partial

from chaos.waiting import insist
from pagetrail.errors import Unavailable


class Load:
    def __init__(self, traffic, kafka, publisher, topic):
        self._traffic, self._kafka, self._publisher, self._topic = traffic, kafka, publisher, topic

    def publish(self, visits):
        steps = [self._traffic.step() for _ in range(visits)]
        self._kafka.send(self._topic, [message for step in steps for message in step.messages])
        for step in steps:
            for user, time in step.forgets:
                insist(partial(_is_taken, self._publisher.forget, user, time), "Kafka to take a forget")
            for visitor, user in step.merges:
                insist(partial(_is_taken, self._publisher.merge, visitor, user), "Kafka to take a merge")


def _is_taken(send, *event):
    try:
        send(*event)
    except Unavailable:
        return False
    return True
