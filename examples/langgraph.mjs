// Usage: node langgraph.mjs "Refund 80 on order A1" [RUN]
import { Command, MemorySaver } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, humanInTheLoopMiddleware, tool } from "langchain";
import { z } from "zod";
import { claim, decide } from "./approvalbot.mjs";

const [prompt, run = crypto.randomUUID()] = process.argv.slice(2);

const refund = tool(
  async (args, { toolCall }) => {
    // A graph can be resumed from any checkpoint, and then runs its tools again. The claim succeeds only once.
    await claim({ run, id: toolCall.id, name: "refund", args });
    console.log(`refunded ${args.amount} on ${args.order}`);
    return "Done.";
  },
  { name: "refund", description: "Refund an order", schema: z.object({ order: z.string(), amount: z.number() }) },
);

const interruptOn = { refund: true };
const agent = createAgent({
  model: new ChatOpenAI({ model: "gpt-4.1" }),
  tools: [refund],
  middleware: [humanInTheLoopMiddleware({ interruptOn })],
  checkpointer: new MemorySaver(),
});
const config = { configurable: { thread_id: run } };

let result = await agent.invoke({ messages: [{ role: "user", content: prompt }] }, config);
while (result.__interrupt__) {
  // The interrupt lists these same calls in this order, but without their ids.
  const calls = result.messages.at(-1).tool_calls.filter((call) => interruptOn[call.name]);
  const decisions = await Promise.all(
    calls.map(async ({ id, name, args }) => {
      const { allowed, reason } = await decide({ run, id, name, args });
      return allowed ? { type: "approve" } : { type: "reject", message: reason };
    }),
  );
  result = await agent.invoke(new Command({ resume: { decisions } }), config);
}
console.log(result.messages.at(-1).content);
