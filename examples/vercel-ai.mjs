// Usage: node vercel-ai.mjs "Refund 80 on order A1" [RUN]
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";
import { claim, decide } from "./approvalbot.mjs";

const [prompt, run = crypto.randomUUID()] = process.argv.slice(2);

const refund = tool({
  description: "Refund an order",
  inputSchema: z.object({ order: z.string(), amount: z.number() }),
  async execute(args, { toolCallId }) {
    await claim({ run, id: toolCallId, name: "refund", args });
    console.log(`refunded ${args.amount} on ${args.order}`);
    return "Done.";
  },
});

async function toolApproval({ toolCall }) {
  const { allowed, reason } = await decide({ run, id: toolCall.toolCallId, name: toolCall.toolName, args: toolCall.input });
  return allowed ? "approved" : { type: "denied", reason };
}

const { text } = await generateText({ model: openai.chat("gpt-4.1"), prompt, tools: { refund }, toolApproval, stopWhen: stepCountIs(10) });
console.log(text);
