// A conversation of two turns through the client that the first argument names, streamed if there is a second.
import { readFileSync } from "node:fs";

const [client, streams] = process.argv.slice(2);
const system = readFileSync("prompt.txt", "utf8");
const marker = { type: "ephemeral" };

async function join(pieces, textOf) {
  let text = "";
  for await (const piece of pieces) text += textOf(piece) ?? "";
  return text;
}

async function askVercel(model, messages) {
  const { generateText, streamText } = await import("ai");
  const marked = { role: "system", content: system, providerOptions: { anthropic: { cacheControl: marker } } };
  return (await (streams ? streamText : generateText)({ model, system: marked, messages })).text;
}

const ask = {
  async anthropic(messages) {
    const { default: Anthropic } = await import("@anthropic-ai/sdk");
    const blocks = [{ type: "text", text: system, cache_control: marker }];
    const request = { model: "claude-sonnet-4-6", max_tokens: 64, system: blocks, messages };
    const api = new Anthropic().messages;
    return streams ? api.stream(request).finalText() : (await api.create(request)).content[0].text;
  },
  async openai(messages) {
    const { default: OpenAI } = await import("openai");
    const request = { model: "gpt-5.4", messages: [{ role: "system", content: system }, ...messages] };
    const reply = await new OpenAI().chat.completions.create({ ...request, stream: Boolean(streams) });
    return streams ? join(reply, (chunk) => chunk.choices[0]?.delta.content) : reply.choices[0].message.content;
  },
  async google(messages) {
    const { GoogleGenAI } = await import("@google/genai");
    const contents = messages.map(({ role, content }) => ({
      role: role === "user" ? role : "model",
      parts: [{ text: content }],
    }));
    const request = { model: "gemini-2.5-flash", contents, config: { systemInstruction: system } };
    const { models } = new GoogleGenAI({ apiKey: "any" });
    if (!streams) return (await models.generateContent(request)).text;
    return join(await models.generateContentStream(request), (chunk) => chunk.text);
  },
  async "vercel-anthropic"(messages) {
    return askVercel((await import("@ai-sdk/anthropic")).anthropic("claude-sonnet-4-6"), messages);
  },
  async "vercel-openai"(messages) {
    return askVercel((await import("@ai-sdk/openai")).openai("gpt-5.4"), messages);
  },
}[client];

const messages = [];
for (const question of ["What is the weather in Oslo?", "And in Bergen?"]) {
  messages.push({ role: "user", content: question });
  messages.push({ role: "assistant", content: await ask(messages) });
  console.log(messages.at(-1).content);
}
