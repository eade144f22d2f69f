// The official MCP client, steered by lines of JSON: calls come in, results and notifications go out.
// Usage: node mcp_bridge.mjs FOLDER_WITH_NODE_MODULES COMMAND [ARGUMENTS]
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [folder, command, ...args] = process.argv.slice(2);
const require = createRequire(`${folder}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const tell = (message) => console.log(JSON.stringify(message));
const client = new Client({ name: "bridge", version: "1" });
client.fallbackNotificationHandler = async (notification) => tell({ notification });
const transport = new StdioClientTransport({ command, args, env: process.env });
await client.connect(transport, { timeout: 300_000 });
tell({
  result: {
    pid: transport.pid,
    capabilities: client.getServerCapabilities(),
    instructions: client.getInstructions(),
    tools: (await client.listTools()).tools,
  },
});
for await (const line of createInterface({ input: process.stdin })) {
  const { timeout, ...call } = JSON.parse(line);
  // When the time is up, the client sends a cancellation.
  const options = { timeout, onprogress: (params) => tell({ notification: { method: "progress", params } }) };
  tell({ result: await client.callTool(call, undefined, options).catch((error) => ({ thrown: `${error}` })) });
}
await client.close();
