"""A user's program, written against the first release. It must print the same on every later one."""

import json
import sys

from decisis.client import Client, NotFound, PreconditionFailed, ValidationFailed
from decisis.contract.memories import MemorySetRequest


def over_http(url, namespace):
    said = {"category": "vendor", "scenario": "Which queue should checkout use?", "reasoning": "It carries the load"}
    with Client(url=url, namespace=namespace, agent="planner") as client:
        decision = client.decision
        yield client.memory.set(memory_key="load", value="40 orders a second").version
        yield decision.record(memory_key="queue", outcome="Kafka", premises=["load"], confidence=0.6, **said).position
        second = decision.record(memory_key="queue", outcome="SQS", premises=["load"], files=["jobs/**"], **said)
        yield second.superseded_prior, second.replaced.outcome
        retries = {"scenario": "How often is a job retried?", "outcome": "Thrice", "caused_by": ["queue"]}
        yield decision.record(memory_key="retries", **said | retries).edges_written
        yield decision.outcome(memory_key="queue", realized_outcome="No order lost", success=True).position
        yield [(row.outcome, row.status) for row in decision.history(memory_key="queue").records]
        yield decision.get(memory_key="queue", as_of=2).decision.outcome
        yield sorted(row.memory_key for row in decision.list(category="vendor").decisions)
        best = decision.precedents(query="a message queue for checkout").precedents[0]
        yield best.outcome, best.success
        yield decision.chain(memory_key="retries").position
        yield "decision:queue" in decision.check(files=["jobs/run.py"]).model_dump_json()
        client.memory.set(memory_key="load", value="4,000 orders a second")
        yield "decision:queue" in decision.review().model_dump_json()
        yield "decision:retries" in decision.impact(memory_key="load").model_dump_json()
        request = MemorySetRequest(memory_key="region", value="eu-west-1")
        yield [client.send(request, idempotency_key="once").position for _ in range(2)]
        yield client.ledger.redact(memory_key="region", reason="Private").redacted
        yield [event["type"] for event in client.call("ledger.events", agent="*")["events"]]
        yield client.views.status().position
        for refused in (
            lambda: decision.get(memory_key="absent"),
            lambda: decision.precedents(query="queues", top_k=10_000),
            lambda: decision.record(memory_key="queue", outcome="NATS", expected_record_id="stale", **said),
        ):
            try:
                refused()
            except (NotFound, PreconditionFailed, ValidationFailed) as error:
                yield error.code


if __name__ == "__main__":
    for step in over_http(*sys.argv[1:]):
        print(json.dumps(step))
