"""A seeded stream of invented decisions, and queries to put to them.

Memory is constant because a key's question follows from the seed and the key's number alone, so a
later line can ask it again without remembering it.
"""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")

# Keys that collect thousands of links by 100,000 lines. None is re-decided or superseded.
HUBS = ("decision:b0", "decision:b1", "decision:b2", "decision:b3")
REDECIDE_EVERY = 20


def _split(text: str) -> list[str]:
    return [" ".join(phrase.split()) for phrase in text.split(",")]


def _zipf(ranked: Sequence[T], exponent: float = 0.8) -> list[T]:
    """Repeat each entry so that a uniform draw favours the first ones."""
    scale = 4 * len(ranked) ** exponent
    return [entry for rank, entry in enumerate(ranked, 1) for _ in range(round(scale / rank**exponent))]


# Each category, commonest first: what is discussed / what may be chosen.
_TOPICS = {
    "architecture": "event bus, job queue, session cache, workflow engine, scheduler, rate limiter, "
    "service boundary, config store, plugin loader, retry policy, webhook dispatcher, lock manager, "
    "notification fanout, tenant router / Kafka, Redis, RabbitMQ, a modular monolith, NATS, Temporal, "
    "an outbox table, a sidecar, long polling, consistent hashing, circuit breakers, actor mailboxes",
    "database": "read replica, schema migration, connection pool, order table, secondary index, shard key, "
    "vacuum schedule, isolation level, ledger archive / Postgres, range partitions, MySQL, PgBouncer, "
    "DynamoDB, logical replication, SQLite, Cassandra, materialized views",
    "deployment": "release pipeline, container image, rollback procedure, staging cluster, autoscaler, "
    "feature rollout, build cache / canary releases, Kubernetes, Terraform, Helm charts, Nomad, spot nodes",
    "security": "password reset, signing key, admin login, secret rotation, access review, session cookie, "
    "dependency scan / passkeys, Vault, mutual TLS, hardware tokens, expiring credentials, an allowlist",
    "api": "pagination scheme, public endpoint, error format, version policy, bulk upload, client library "
    "/ gRPC, opaque cursors, GraphQL, plain REST, idempotency keys, signed URLs",
    "frontend": "checkout form, date picker, style sheet, navigation menu, script bundle, settings page "
    "/ React, server rendering, Svelte, lazy loading, web components, design tokens",
    "observability": "alert routing, trace sampling, log shipper, latency dashboard, uptime probe "
    "/ Prometheus, OpenTelemetry, Grafana, structured logs, error budgets",
    "testing": "integration suite, fixture data, load test, browser check, coverage gate "
    "/ contract tests, Playwright, property tests, recorded traffic, throwaway databases",
    "vendor": "email provider, payment processor, hosting contract, translation agency, fraud screening "
    "/ a yearly commitment, a second supplier, an open tender, the incumbent, a paid pilot",
    "analytics": "nightly export, revenue report, clickstream feed, warehouse model, cohort metric "
    "/ ClickHouse, Parquet files, Airflow, incremental loads, DuckDB",
    "incident": "pager rotation, status page, failover drill, postmortem process, escalation path "
    "/ a written runbook, load shedding, a change freeze, regional handoffs",
    "pricing": "starter plan, volume discount, free trial, overage fee, renewal quote "
    "/ metered billing, seat licences, a flat rate, prepaid credits",
    "networking": "load balancer, DNS zone, egress gateway, office VPN / Envoy, anycast, WireGuard, peering",
    "ml": "ranking model, training set, feature store, drift monitor "
    "/ boosted trees, distillation, weekly retraining, quantized weights",
    "mobile": "offline sync, push prompt, tablet layout, crash reporter / Kotlin, Flutter, Swift, a web view",
    "storage": "backup vault, media bucket, snapshot schedule / cold tiers, erasure coding, ZFS, tape",
    "hiring": "interview loop, referral bonus, salary band / work samples, contractors, an apprenticeship",
    "privacy": "consent banner, erasure request, retention period / pseudonyms, local residency, redaction",
    "support": "ticket triage, help centre, refund desk / live chat, canned replies, callback slots",
    "search": "synonym list, autocomplete box, facet filter / OpenSearch, trigrams, vector retrieval",
    "finance": "invoice approval, expense policy, cash forecast / dual signoff, company cards, hedging",
    "marketing": "launch campaign, newsletter, landing page / webinars, podcast ads, partner referrals",
    "logistics": "delivery route, returns depot, stock count / parcel lockers, rail freight, barcodes",
    "legal": "liability clause, licence audit, trademark filing / outside counsel, arbitration, a waiver",
    "documentation": "onboarding guide, changelog, glossary / Markdown, screencasts, generated pages",
    "localization": "plural handling, currency display, string catalogue / gettext, ICU messages, Fluent",
    "accessibility": "focus order, colour contrast, video captioning / native controls, an outside audit",
    "hardware": "sensor firmware, laptop fleet, battery pack / leasing, ARM boards, refurbished units",
    "facilities": "office lease, desk booking, badge reader / coworking space, a sublet, keypad entry",
    "sustainability": "carbon report, packaging waste, cooling plant / solar power, recycled card, reuse",
}
CATEGORIES = tuple(_TOPICS)

_PHRASES = {
    "area": """billing, checkout, identity, catalog, orders, inventory, shipping, payroll, messaging, fraud,
        loyalty, booking, claims, reporting, tax, wallet, coupons, reviews, dispatch, lending, telemetry,
        procurement, auctions, ticketing, streaming, pharmacy, tuition, donations, warranty, customs""",
    "trouble": """times out, falls behind, costs too much, fails silently, confuses customers, drops requests,
        needs manual repair, blocks other teams, returns stale results, misses deadlines, creates duplicates,
        breaks down, exceeds its quota, stalls, draws complaints, loses history, drifts from policy,
        triggers false alarms, leaks memory, wastes capacity, slows to a crawl, rejects valid input""",
    "when": """under peak load, after every release, at month end, during failover, on weekends, overnight,
        for large tenants, since the merger, in Europe, during holiday sales, after a restart, in Brazil,
        for new accounts, on slow connections, during audits, in Japan, whenever demand spikes, in winter""",
    "measure": """latency, cost, downtime, the error rate, toil, churn, lead time, the backlog, memory use,
        recovery time, rework, ticket volume, bandwidth, contention, abandonment, exposure, variance""",
    "virtue": """simpler, cheaper, faster, safer, more predictable, easier to audit, better documented,
        more portable, easier to reverse, more mature, less brittle, quieter, more familiar, leaner""",
    "drawback": """needs skills we lack, locks us in, doubles the bill, adds another dependency, scales badly,
        failed the trial, hides failures, requires a rewrite, has no maintainer, complicates upgrades,
        breaks older clients, worries the auditors, takes months, weakens isolation, lacks an exit path""",
    "people": """the platform team, operations, customers, product managers, the auditors, sales, analysts,
        the board, field engineers, resellers, designers, accountants, regulators, new hires, merchants""",
    "evidence": """A prototype, The benchmark, Last quarter's pilot, A shadow run, Profiling, The survey,
        A replay, Our forecast, The dry run, An experiment, A spot check, The simulation""",
    "adopt": "Adopt, Use, Switch to, Standardize on, Move to, Keep, Introduce, Trial, Roll out, Approve",
    "change": "replace, redesign, simplify, scale, split, migrate, harden, consolidate, automate, outsource",
    "lower": "cut, reduced, lowered, trimmed, shrank, brought down",
    "timing": """this quarter, before launch, next sprint, one region at a time, behind a flag, by March,
        after the freeze, for six months, starting Monday, once funded, by October, in two phases""",
    "fault": "TIMEOUT, RESET, DENIED, OVERFLOW, STALE, CONFLICT, EXPIRED, MISSING, LOCKED, CORRUPT",
    "role": "api, worker, gateway, portal, sync, hub, proxy, desk, engine, relay",
}
_WORDS = {slot: _zipf(_split(phrases)) for slot, phrases in _PHRASES.items()}
_THINGS = {name: _zipf(_split(topic.split("/")[0]), 0.5) for name, topic in _TOPICS.items()}
_OPTIONS = {name: _split(topic.split("/")[1]) for name, topic in _TOPICS.items()}
# Zipf's tail alone is too fat to leave a category under one line in a thousand.
_CATEGORY_DRAWS = [
    name for rank, name in enumerate(CATEGORIES) for _ in range(round(3000 * 0.88**rank / (rank + 1) ** 0.7))
]
_AGENTS = _zipf(
    [
        f"{job}-{number}"
        for number in range(1, 6)
        for job in _split("planner, coder, reviewer, operator, analyst, triager, buyer, migrator")
    ],
    1.2,
)
_SYLLABLES = [onset + rime for rime in _split("a, or, i, en, u, al, o, ex") for onset in "mktlvrsnbdzp"]

_SCENARIOS = (
    "The {thing} in {service} {trouble} {when}. How should we {change} it?",
    "What should {service} use for its {area} {thing}, which {trouble} {when}?",
    "We must {change} the {area} {thing} because {service} {trouble} {when}.",
    "{service} reports {identifier} {when}, and its {thing} {trouble}.",
    "Should we {change} the {thing} behind {service} to improve {measure} for {people}?",
    "Choose an approach to the {area} {thing} now that {service} {trouble}.",
    "According to {people}, the {service} {thing} {trouble} {when}.",
    "Since {identifier} appeared in {service}, the {area} {thing} {trouble}. What now?",
    "Is the current {thing} good enough for {service} {when}, given {measure} in {area}?",
    "Plans for {area} depend on whether the {thing} in {service} holds up {when}.",
)
_OUTCOMES = (
    "{adopt} {option} for the {thing} {timing}.",
    "{adopt} {option} in {service} {timing}.",
    "{adopt} {option} {timing}, and inform {people}.",
    "{adopt} {option} instead of {rival} {timing}.",
    "Rule out {rival} and go with {option} {timing}.",
    "{adopt} {option}, then review {measure} after {number} days.",
)
_REASONS = (
    "{evidence} showed that {option} {lower} {measure} by {number}%, while the alternative {drawback}.",
    "It is {virtue} than {rival}, an approach that {drawback}. We heard no objection from {people}.",
    "{evidence} on {neighbour} {lower} {measure} by {number}%, and {people} found the result {virtue}.",
    "Choosing {rival} {drawback}. This way is {virtue} and already works for {neighbour}.",
    "{evidence} traced the problem to {identifier}. The fix is {virtue}, although it {drawback}.",
    "For {people}, {measure} matters most, and {neighbour} became {virtue} after the same change.",
    "Doing nothing {drawback}. {evidence} suggests that {option} will be {virtue} within {number} weeks.",
    "We accept that it {drawback}, since it {lower} {measure} for {neighbour} and is {virtue} overall.",
)
_QUERIES = (
    "Have we ever had to {change} any {thing} like the one in {service} that {trouble}?",
    "What did we do last time the {area} {thing} caused trouble for {service} {when}?",
    "Why was {option} preferred to {rival} for the {thing} of {service}?",
    "Find earlier choices about {measure} and the {thing} that {service} relies on.",
    "Would {option} be {virtue} for our {thing} that {trouble} {when}?",
    "Is there a precedent for handling {identifier} in the {area} {thing}?",
    "I want to {change} our {area} {thing} with {option} {timing} without upsetting {people}.",
)


class _Slots(dict[str, str]):
    """Draws a template's slot on first use and keeps it, so that one decision's sentences agree."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.category = self.pick(_CATEGORY_DRAWS)

    def pick(self, entries: Sequence[T]) -> T:
        return entries[int(self.random.random() * len(entries))]

    def write(self, templates: Sequence[str]) -> str:
        return self.pick(templates).format_map(self)

    def __missing__(self, slot: str) -> str:
        self[slot] = phrase = self.pick(_WORDS[slot]) if slot in _WORDS else self._compose(slot)
        return phrase

    def _compose(self, slot: str) -> str:
        match slot:
            case "thing":
                return self.pick(_THINGS[self.category])
            case "option":
                return self.pick(_OPTIONS[self.category])
            case "rival":
                return self.pick([each for each in _OPTIONS[self.category] if each != self["option"]])
            case "service" | "neighbour":
                return f"{self._name()}-{self.pick(_WORDS['role'])}"
            case "identifier" if self.random.random() < 0.5:
                return f"ERR_{self._name().upper()}_{self['fault']}"
            case "identifier":
                return f"lib{self._name()}-{self.pick(range(1, 6))}.{self.pick(range(20))}"
            case "number":
                return str(self.pick(range(5, 80)))
            case _:
                raise KeyError(slot)

    def _name(self) -> str:
        # A log-uniform rank gives Zipf's law over 200,000 names with no table of them.
        rank = int(10 * 20_000 ** self.random.random())
        rest, first = divmod(rank, len(_SYLLABLES))
        third, second = divmod(rest, len(_SYLLABLES))
        name = _SYLLABLES[first] + _SYLLABLES[(first * 7 + second) % len(_SYLLABLES)]
        return name + _SYLLABLES[third] if third else name


def key(number: int) -> str:
    return f"decision:b{number}"


def key_count(count: int) -> int:
    """How many keys the first `count` lines hold. They are numbered from 0, with no gaps."""
    return count - count // REDECIDE_EVERY


def decisions(count: int, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Yield decision.record requests. A longer corpus begins with the shorter one."""
    random = Random(f"decisions {seed}")
    for line in range(count):
        number = key_count(line)
        if key_count(line + 1) == number:
            number = random.randrange(len(HUBS), number)
        slots = _Slots(Random(seed << 40 | number))
        scenario = slots.write(_SCENARIOS)
        # The question belongs to the key; the answer belongs to the line.
        slots.random = random
        yield {
            "memory_key": key(number),
            "agent": slots.pick(_AGENTS),
            "category": slots.category,
            "scenario": scenario,
            "outcome": slots.write(_OUTCOMES),
            "reasoning": slots.write(_REASONS),
            **_details(slots),
            **_references(number, slots),
        }


def _details(slots: _Slots) -> dict[str, Any]:
    chance = slots.random.random
    details: dict[str, Any] = {}
    if chance() < 0.4:
        details["alternatives"] = [slots["rival"], "leave it as it is"][: slots.pick((1, 1, 2))]
    if chance() < 0.6:
        details["confidence"] = round(0.5 + 0.49 * chance(), 2)
    if chance() < 0.2:
        details["files"] = [f"services/{slots['service']}/{slots['thing'].lower().replace(' ', '_')}.py"]
    return details


def _references(number: int, slots: _Slots) -> dict[str, Any]:
    """Name only lower-numbered keys, so that each exists and no chain loops."""
    if number <= len(HUBS):
        return {}
    random = slots.random

    def recent() -> str:
        return key(number - 1 - int(random.expovariate(1 / 40)) % (number - len(HUBS)))

    linked = [recent() for _ in range(slots.pick((0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 0, 0, 1, 3)))]
    if random.random() < 0.15:
        linked.append(HUBS[slots.pick((0, 0, 0, 1, 1, 2, 3))])
    references: dict[str, Any] = {}
    for earlier in dict.fromkeys(linked):
        references.setdefault("caused_by" if random.random() < 0.4 else "influenced_by", []).append(earlier)
    if random.random() < 0.01:
        references["supersedes"] = [recent()]
    if random.random() < 0.05:
        references["subject"] = recent()
    return references


def queries(count: int, seed: int = 0) -> Iterator[str]:
    """Yield one-sentence queries. It remembers them, so that none repeats and no cache can answer."""
    random = Random(f"queries {seed}")
    seen: set[str] = set()
    while len(seen) < count:
        query = _Slots(random).write(_QUERIES)
        if query not in seen:
            seen.add(query)
            yield query
