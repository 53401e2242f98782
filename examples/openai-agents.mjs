// Usage: node openai-agents.mjs "Refund 80 on order A1" [RUN]
// A run is saved when it stops for approval. Give its name again to resume it.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { Agent, Runner, RunState, setOpenAIAPI, tool } from "@openai/agents";
import { z } from "zod";
import { claim, decide } from "./approvalbot.mjs";

const [prompt, run = crypto.randomUUID()] = process.argv.slice(2);

const refund = tool({
  name: "refund",
  description: "Refund an order",
  parameters: z.object({ order: z.string(), amount: z.number() }),
  needsApproval: true,
  errorFunction: (_context, error) => error.message,
  async execute(args, _context, { toolCall }) {
    // A saved state runs its tools again each time it is resumed. The claim succeeds only once.
    await claim({ run, id: toolCall.callId, name: "refund", args });
    console.log(`refunded ${args.amount} on ${args.order}`);
    return "Done.";
  },
});

setOpenAIAPI("chat_completions");
const agent = new Agent({ name: "support", tools: [refund] });
const runner = new Runner({ tracingDisabled: true });
const saved = `${run}.run.json`;

let result = await runner.run(agent, existsSync(saved) ? await RunState.fromString(agent, readFileSync(saved, "utf8")) : prompt);
while (result.interruptions.length > 0) {
  writeFileSync(saved, result.state.toString());
  for (const item of result.interruptions) {
    const { allowed, reason } = await decide({ run, id: item.rawItem.callId, name: item.name, args: JSON.parse(item.arguments) });
    if (allowed) result.state.approve(item);
    else result.state.reject(item, { message: reason });
  }
  result = await runner.run(agent, result.state);
}
console.log(result.finalOutput);
