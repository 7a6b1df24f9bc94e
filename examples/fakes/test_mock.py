"""No set-up: a mock of any name is known by its arguments, here system text and messages."""

from unittest.mock import patch

import shop


def test_summarises_a_case():
    with patch("shop.ask_model", return_value="A1042: a refund is promised."):
        assert shop.summarise("My tent is late.").startswith("A1042")
