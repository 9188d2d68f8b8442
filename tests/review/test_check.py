import pytest

COVERAGE = [
    ("src/pay/api.py", "src/pay/api.py", True),
    ("./src//pay/api.py", "src\\pay\\api.py", True),
    ("src/pay/api.py", "lib/src/pay/api.py", False),
    ("api.py", "src/pay/api.py", True),
    ("/api.py", "src/pay/api.py", False),
    ("api.py", "src/pay/old_api.py", False),
    ("src/pay/", "src/pay/deep/api.py", True),
    ("src/pay", "src/payroll/api.py", False),
    ("src", "src/pay/api.py", True),
    ("*.sql", "db/migrations/1.sql", True),
    ("src/*.py", "src/main.py", True),
    ("src/*.py", "src/pay/api.py", False),
    ("src/**/*.py", "src/main.py", True),
    ("src/**/*.py", "src/pay/deep/api.py", True),
    ("**/tests/", "src/pay/tests/test_api.py", True),
    ("services/*/config", "services/pay/config/prod.toml", True),
    ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
    ("100%_a.py", "100x_a.py", False),
    (".", "anything/at/all", True),
]


@pytest.mark.parametrize(("pattern", "path", "covered"), COVERAGE)
def test_what_an_entry_in_files_covers(api, pattern, path, covered):
    api.record("rule", files=[pattern])
    assert [hit["matched_files"] for hit in api("memory.for_file", path=path)["hits"]] == [[pattern]] * covered
    assert [row["matched_files"] for row in api("decision.check", files=[path])["governing"]] == [[path]] * covered


def test_for_file_puts_the_closest_first_and_marks_what_it_leaves_out(api):
    api.record("exact", files=["src/pay/api.py"])
    api.record("folder", files=["src/"])
    api("memory.set", memory_key="note", value="Owned by payments", files=["api.py"])
    api.record("retired", files=["src/pay/api.py"])
    api("memory.delete", memory_key="retired")

    answer = api("memory.for_file", path="src/pay/api.py")
    assert [hit["memory_key"] for hit in answer["hits"]] == ["decision:exact", "note", "decision:folder"]
    assert (answer["total"], answer["truncated"]) == (3, False)
    assert "- note: Owned by payments" in answer["rendered"].splitlines()
    assert api("memory.for_file", path="src/pay/api.py", top_k=2)["truncated"]
    tight = api("memory.for_file", path="src/pay/api.py", token_budget=5)
    assert (len(tight["rendered"]), tight["truncated"], len(tight["hits"])) == (20, True, 3)


@pytest.mark.parametrize(
    ("path", "warned"), [("/srv/shop/a.py", True), ("C:\\shop\\a.py", True), ("~/a.py", True), ("./a.py", False)]
)
def test_a_path_on_the_callers_disk_is_not_missed_in_silence(api, path, warned):
    for answer in (api("decision.check", files=["b.py", path]), api("memory.for_file", path=path)):
        assert [warning["code"] for warning in answer["warnings"]] == ["absolute_path"] * warned


def test_repositories_keep_their_paths_apart(api):
    for repo in ("shop", "admin", ""):
        api.record(repo or "any", files=["README.md"], repo=repo)

    def governing(**fields):
        return {row["memory_key"] for row in api("decision.check", files=["README.md"], **fields)["governing"]}

    assert governing(repo="shop") == {"decision:shop", "decision:any"}
    assert governing() == {"decision:shop", "decision:admin", "decision:any"}


@pytest.fixture(scope="module")
def settled(shared):
    api = shared[1].within(namespace="settled questions")
    api.record(
        "queue",
        scenario="Which queue should checkout use?",
        outcome="Use SQS",
        reasoning="Nobody here can run a broker",
        alternatives=["Apache Kafka", "A RabbitMQ queue"],
    )
    api.record(
        "sessions",
        scenario="Where do we keep login sessions?",
        outcome="In Redis",
        reasoning="They must be revocable",
        alternatives=["Stateless JWTs in cookies: they cannot be revoked", "A table in Postgres"],
    )
    api.record(
        "audit",
        scenario="What do we do with old audit data?",
        outcome="Archive it",
        reasoning="The law says ten years",
        alternatives=["Drop the audit tables"],
    )
    return api


@pytest.mark.parametrize(
    ("action", "rejected"),
    [
        ("switch the queue to Kafka", ["Apache Kafka"]),
        ("move checkout to rabbitmq", ["A RabbitMQ queue"]),
        (
            "replace sessions with stateless JWT cookies",
            ["Stateless JWTs in cookies: they cannot be revoked"],
        ),
        ("replace SQS with Kafka", ["Apache Kafka"]),
        ("migrate from SQS to RabbitMQ", ["A RabbitMQ queue"]),
        ("We can't use SQS so use Kafka for the queue", ["Apache Kafka"]),
        ("drop the audit tables", ["Drop the audit tables"]),
        ("replace Kafka with SQS in the checkout queue", []),
        ("move the checkout queue from Kafka to SQS", []),
        ("remove Kafka from the queue", []),
        ("do not use Apache Kafka", []),
        ("add a dead-letter queue to SQS", []),
        ("raise the Redis session timeout", []),
        ("add an index to the Postgres orders table", []),
        ("fix a typo in the footer", []),
    ],
)
def test_an_action_that_was_rejected_before(settled, action, rejected):
    assert [it["alternative"] for it in settled("decision.check", action=action)["rejected_before"]] == rejected


def test_it_says_why_and_is_silent_when_nothing_applies(settled):
    answer = settled("decision.check", action="switch the checkout queue to Kafka")
    assert answer["rejected_before"][0]["reasoning"] == "Nobody here can run a broker"
    assert [row["memory_key"] for row in answer["similar"]] == ["decision:queue"]
    silent = settled("decision.check", action="fix a typo in the footer", files=["web/footer.html"])
    assert (silent["governing"], silent["similar"], silent["rejected_before"]) == ([], [], [])


def test_other_decisions_do_not_crowd_out_a_rejection(api):
    api.record("queue", scenario="Which queue should checkout use?", outcome="SQS", alternatives=["Kafka"], repo="shop")
    for number in range(12):
        said = {"scenario": f"Switch the queue of service {number} to Kafka?", "outcome": "Switch the queue to Kafka"}
        api.record(f"other {number}", repo="blog", **said)
    for repo in ("shop", ""):
        answer = api("decision.check", action="switch the queue to Kafka", repo=repo)
        assert [it["memory_key"] for it in answer["rejected_before"]] == ["decision:queue"]
