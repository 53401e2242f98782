// Drives an MCP server with the official client: node mcp-client.cjs FOLDER SERVER [ARG...]
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { once } = require("node:events");

async function main([folder, command, ...args]) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  const { tools } = await client.listTools();
  console.log("tools:", tools.map((tool) => tool.name).join(" "));

  const call = async (label, name, input, options) => {
    const result = await client.callTool({ name, arguments: input }, undefined, options);
    console.log(`${label}: ${result.isError ? "error" : "ok"} ${result.content[0].text}`);
  };
  const write = (file, options) => call(file, "write_file", { path: `${folder}/${file}`, content: "written" }, options);
  await write("allowed");
  await call("read", "read_text_file", { path: `${folder}/allowed` });
  await write("denied");

  // The first input cancels the call, and its end closes the client.
  const giveUp = new AbortController();
  process.stdin.once("data", () => giveUp.abort());
  await write("cancelled", { signal: giveUp.signal }).catch(() => console.log("gave up"));
  await once(process.stdin, "end");
  await client.close();
}

main(process.argv.slice(2));
