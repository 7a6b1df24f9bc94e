from prefix_snapshot._cli import main
from prefix_snapshot._rules.catalog import RULES


def test_a_rule_is_explained_in_any_letter_case(capsys):
    assert main(["explain", "TTL-Order"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("ttl-order (error by default)")
    assert all(f"{title}:" in printed for title in ("When", "Why", "Fix", "Provider docs"))


def test_without_a_rule_all_are_listed(capsys):
    assert main(["explain"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(RULES)


def test_a_misspelt_rule_gets_a_suggestion(capsys):
    assert main(["explain", "tool-changed"]) == 2
    assert "Did you mean tools-changed?" in capsys.readouterr().err
