"""No model is called. One line in pytest.ini names the builder, whose result is guarded up to <dynamic_context>."""

from shop import review_prompt


def test_names_the_product():
    assert "Product: Stove" in review_prompt("Stove")
