"""Writes as the steps of a batch, for tests that need many."""


def record(key, **fields):
    said = {"category": "test", "scenario": f"Question {key}", "reasoning": "Because", "outcome": "Yes"}
    return {"op": "decision.record", "memory_key": key} | said | fields


def fact(key, value="true", **fields):
    return {"op": "memory.set", "memory_key": key, "value": value} | fields


def link(start, relation, end, **fields):
    return {"op": "memory.link", "from_key": start, "relation": relation, "to_key": end} | fields


def write(api, *steps):
    results = api("ledger.batch", operations=steps)["results"]
    assert [result for result in results if "detail" in result] == []
    return results


def names(rows):
    return [row["memory_key"].removeprefix("decision:") for row in rows]


def pages(api, op, field, **body):
    """The rows of each page in turn."""
    cursor = ""
    while cursor is not None:
        answer = api(op, cursor=cursor, **body)
        cursor = answer["next_cursor"]
        yield answer[field]
