"""A small invented ledger to try things on: the decisions of a team that runs an online checkout."""

from importlib.resources import files
from typing import Any

from ...application.identity import DEFAULT_ORG
from ...application.ledger import Ledger
from ...contract.errors import error_from
from ...contract.ledger import BatchRequest
from ...contract.parsing import load_object
from ...domain.keys import digest

EXAMPLE_ORG = DEFAULT_ORG
EXAMPLE_NAMESPACE = "example"
EXAMPLE_QUERY = "should we move background jobs to Kafka?"


def load_example(ledger: Ledger) -> int:
    """Returns how many operations ran. Each leaves a receipt, so loading again repeats and undoes nothing."""
    lines = files(__name__).joinpath("example.jsonl").read_text("utf-8").splitlines()
    request = BatchRequest(
        org=EXAMPLE_ORG,
        namespace=EXAMPLE_NAMESPACE,
        agent="platform-team",
        operations=[*map(_operation, lines)],
    )
    results = ledger.send(request).results
    for result in results:
        if "detail" in result:
            raise error_from(result["status"], result["detail"])
    return sum(not result.get("already_imported") for result in results)


def _operation(line: str) -> dict[str, Any]:
    return load_object(line) | {"receipt": {"slot": f"example:{digest(line)}", "digest": digest(line)}}
