def test_a_proposal_is_made_listed_accepted_amended_reverted_and_erased(decisis):
    asked = ["--category", "db", "--scenario", "Which?", "--reasoning", "It fits", "--key", "db", "--no-check"]

    def shown():
        return decisis.json("show", "db")["decision"]

    decisis("record", *asked, "--outcome", "Postgres", "--user-id", "ann")
    first, second, third = (decisis("propose", *asked, "--outcome", it).stdout.strip() for it in ("MySQL", "b", "c"))
    listing = decisis("proposals").stdout
    assert first in listing
    assert "replaces  decision:db: Postgres" in listing

    decisis("reject", second, "--reason", "No")
    decisis("withdraw", third)
    decisis("accept", first)
    decisis("amend", "db", "--alternative", "Oracle", "--file", "")
    assert (shown()["outcome"], shown()["alternatives"]) == ("MySQL", ["Oracle"])
    decisis("revert", "db", "--reason", "Too slow")
    assert shown()["outcome"] == "Postgres"

    assert "Would remove the text of 8 events" in decisis("erase", "--of-user-id", "ann", "--dry-run").stdout
    decisis("erase", "--of-user-id", "ann")
    assert shown()["redacted"]
