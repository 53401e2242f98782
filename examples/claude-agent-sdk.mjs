// Usage: node claude-agent-sdk.mjs "Refund 80 on order A1" [RUN]
import { createSdkMcpServer, query, tool } from "@anthropic-ai/claude-agent-sdk";
import { z } from "zod";
import { claim } from "./approvalbot.mjs";

const [prompt, run = crypto.randomUUID()] = process.argv.slice(2);

const refund = tool("refund", "Refund an order", { order: z.string(), amount: z.number() }, async ({ order, amount }) => {
  console.log(`refunded ${amount} on ${order}`);
  return { content: [{ type: "text", text: "Done." }] };
});

// The SDK calls this for every tool that its own settings do not allow, just before the tool runs.
async function canUseTool(name, args, { toolUseID }) {
  try {
    await claim({ run, id: toolUseID, name: name.replace(/^mcp__shop__/, ""), args });
    return { behavior: "allow", updatedInput: args };
  } catch (error) {
    return { behavior: "deny", message: error.message };
  }
}

const shop = createSdkMcpServer({ name: "shop", tools: [refund] });
const options = { canUseTool, mcpServers: { shop }, tools: [], settingSources: [], permissionMode: "default" };
for await (const message of query({ prompt, options })) {
  if (message.type === "result") console.log(message.result);
}
