// Nothing here knows of the proxy: the SDK reads ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY by itself.
//
//   npm install
//   prefix-snapshot run --offline --update -- node agent.mjs
//   prefix-snapshot run --offline --snapshot -- node agent.mjs
import { readFileSync } from "node:fs";

import Anthropic from "@anthropic-ai/sdk";

const policy = readFileSync(new URL("../prompts/support.md", import.meta.url), "utf8");
const client = new Anthropic();
const messages = [];

for (const question of ["Can I still return my boots?", "And the tent?"]) {
  messages.push({ role: "user", content: question });
  const stream = client.messages.stream({
    model: "claude-sonnet-4-6",
    max_tokens: 1024,
    system: [{ type: "text", text: policy, cache_control: { type: "ephemeral" } }],
    cache_control: { type: "ephemeral" },
    messages,
  });
  const answer = await stream.finalText();
  messages.push({ role: "assistant", content: answer });
  console.log(answer);
}
