// What the JavaScript examples share: put a tool call to approvalbot, and claim its allowance.
//
// A call is { run, id, name, args }. The run and the id make it idempotent, so asking again about the same call
// finds the same request and sends no second card.

async function api(path, body, key) {
  const response = await fetch(`${process.env.APPROVALBOT_URL}/v1${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${process.env.APPROVALBOT_TOKEN}`, ...(key && { "Idempotency-Key": key }) },
    body: JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(`approvalbot: ${answer.error.message}`);
  return answer;
}

// decide waits for policy or a person. The reason is meant for the model.
export async function decide({ run, id, name, args }) {
  // With async, even a call that policy allows gets a request, which can be claimed only once.
  const body = { sessionKey: run, async: true, call: { name, arguments: args } };
  let { approval } = await api("/tools", body, `${run}:${id}`);
  while (approval.status === "pending") approval = await api(`/approvals/${approval.id}?wait=30s`);
  const reason = `Not approved (${approval.status}). ${approval.reason ?? approval.problem ?? ""}`.trim();
  return { approval, allowed: approval.status === "allowed", reason };
}

// claim throws unless the call was allowed with these arguments and has not run yet. Call it just before acting.
export async function claim(call) {
  const { approval, allowed, reason } = await decide(call);
  if (!allowed) throw new Error(reason);
  const { applied } = await api(`/approvals/${approval.id}/redeem`, { arguments: call.args });
  if (!applied) throw new Error("This call has already run.");
}
