"""An OpenAI assistant. The context changes with every request, so it comes last and stays out of the history."""

from datetime import datetime, timezone

from openai import OpenAI
from openai.types.responses import ResponseInputParam, ResponseInputTextParam

from examples import prompts
from prefix_snapshot.layout import with_dynamic_context


class GearAdvisor:
    def __init__(self, client: OpenAI, country: str) -> None:
        self.client = client
        self.country = country
        # From GPT-5.6 on, entries are written at breakpoints only. This one lets all visitors share the prompt.
        prompt: ResponseInputTextParam = {
            "type": "input_text",
            "text": prompts.load("advisor"),
            "prompt_cache_breakpoint": {"mode": "explicit"},
        }
        self.history: ResponseInputParam = [{"role": "developer", "content": [prompt]}]

    def ask(self, question: str) -> str:
        self.history.append({"role": "user", "content": question})
        context = f"Country: {self.country}\nTime: {datetime.now(timezone.utc).isoformat(timespec='seconds')}"
        request = with_dynamic_context({"model": "gpt-6.1-sol", "input": self.history}, context)
        answer: str = self.client.responses.create(**request).output_text
        self.history.append({"role": "assistant", "content": answer})
        return answer
