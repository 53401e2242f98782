// A bridge between the webhook channel and Mattermost. docs/channels/webhook.md says how to set it up.
import { createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";

const { BRIDGE_SECRET, MM_URL, MM_BOT_TOKEN, MM_COMMAND_TOKEN } = process.env;
const { GATEWAY = "http://127.0.0.1:18790/webhook", ACCOUNT = "default", PORT = 18795 } = process.env;
if (!BRIDGE_SECRET || !MM_URL || !MM_BOT_TOKEN || !MM_COMMAND_TOKEN)
  throw new Error("set BRIDGE_SECRET, MM_URL, MM_BOT_TOKEN and MM_COMMAND_TOKEN");

const hmac = (text) => createHmac("sha256", BRIDGE_SECRET).update(text).digest("hex");
const sign = (direction, time, body) => hmac(`${direction}\n${ACCOUNT}\n${time}\n${body}`);
const same = (a, b) => timingSafeEqual(Buffer.from(hmac(String(a))), Buffer.from(hmac(b)));

async function mattermost(path, body) {
  const answer = await fetch(`${MM_URL}/api/v4/${path}`, {
    method: body ? "POST" : "GET", headers: { Authorization: `Bearer ${MM_BOT_TOKEN}` }, body: JSON.stringify(body),
  });
  if (!answer.ok) throw Object.assign(new Error(`${path}: HTTP ${answer.status}`), { status: answer.status });
  return answer.json();
}

async function fromGateway(headers, body) {
  const time = headers["approvalbot-timestamp"];
  if (!same(headers["approvalbot-signature"], sign("to-bridge", time, body)) || Math.abs(Date.now() / 1000 - time) > 300) return 401;
  const { type, user, room, thread, text } = JSON.parse(body);
  const me = await mattermost("users/me");
  const channel = user ? (await mattermost("channels/direct", [me.id, user])).id : room;
  if (type !== "message") return 204;
  // In a code block no mention fires and no link unfurls. A zero-width space keeps the text from closing it.
  const fence = "`".repeat(3);
  await mattermost("posts", { channel_id: channel, root_id: thread, message: `${fence}\n${text.replace(/`(?=`)/g, "`\u200b")}\n${fence}` });
  return 204;
}

async function fromChat(form) {
  if (!same(form.get("token"), MM_COMMAND_TOKEN)) return 401;
  const direct = form.get("channel_name")?.includes("__"); // a DM's name is two user ids
  const body = JSON.stringify({
    id: randomUUID(), user: form.get("user_id"), name: form.get("user_name"),
    room: direct ? "" : form.get("channel_id"), text: `${form.get("command")} ${form.get("text")}`,
  });
  const time = Math.floor(Date.now() / 1000);
  const headers = { "Approvalbot-Timestamp": time, "Approvalbot-Signature": sign("to-gateway", time, body) };
  return (await fetch(GATEWAY, { method: "POST", headers, body })).status;
}

const server = createServer(async (request, response) => {
  try {
    let body = "";
    for await (const part of request.setEncoding("utf8")) if ((body += part).length > 1 << 20) return;
    response.statusCode = await (request.url === "/command" ? fromChat(new URLSearchParams(body)) : fromGateway(request.headers, body));
  } catch (error) {
    console.error(error.message);
    response.statusCode = error.status ?? 502;
  }
  response.end();
}).listen(PORT, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
