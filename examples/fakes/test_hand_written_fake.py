"""One line in pytest.ini names the fake's method, whose arguments are the request."""

from shop import SizeGuide


class ScriptedModel:
    def __init__(self, *answers):
        self.answers = iter(answers)

    def query(self, messages):
        return next(self.answers)


def test_asks_before_it_advises():
    guide = SizeGuide(ScriptedModel("How long is your foot?", "Take a 43."))

    guide.ask("Which boots fit me?")

    assert guide.ask("27 cm.") == "Take a 43."
