"""An application whose tests never reach an SDK."""

from datetime import date
from pathlib import Path


def load(name):
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8")


def ask_model(system, messages):
    from anthropic import Anthropic

    reply = Anthropic().messages.create(model="claude-sonnet-4-6", max_tokens=500, system=system, messages=messages)
    return reply.content[0].text


def summarise(case):
    return ask_model(load("summary"), [{"role": "user", "content": case}])


class SizeGuide:
    def __init__(self, model):
        self.model = model
        self.history = [{"role": "system", "content": load("sizes")}]

    def ask(self, question):
        self.history.append({"role": "user", "content": question})
        answer = self.model.query(self.history)
        self.history.append({"role": "assistant", "content": answer})
        return answer


def review_prompt(product):
    return f"{load('review')}\n<dynamic_context>\nProduct: {product}\nToday: {date.today()}\n</dynamic_context>"
