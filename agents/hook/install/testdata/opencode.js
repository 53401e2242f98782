// Written by `bot hook install opencode`, which replaces any change made here.
// It puts every tool call to approvalbot, and throws unless the answer is an allow.
import { spawn } from "node:child_process";

const command = ["/bin/sh","hook","opencode","--agent-timeout","25h"];

export const Approvalbot = async ({ directory }) => {
  const waiting = new Map(); // hook process -> its session

  const ask = (event) =>
    new Promise((resolve, reject) => {
      const hook = spawn(command[0], command.slice(1));
      let stdout = "";
      let stderr = "";
      waiting.set(hook, event.session_id);
      hook.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
      hook.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
      hook.on("error", reject);
      hook.on("close", (status, signal) => {
        waiting.delete(hook);
        if (status === 0) resolve(stdout);
        else reject(new Error(stderr.trim() || `it ended with ${signal ?? status}`));
      });
      hook.stdin.on("error", () => {}); // the exit status says why it stopped reading
      hook.stdin.end(JSON.stringify(event));
    });

  return {
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const answer = await ask({
        hook_event_name: "tool.execute.before",
        session_id: sessionID,
        cwd: directory,
        tool_name: tool,
        tool_input: args ?? {},
      })
        .then(JSON.parse)
        .catch((error) => ({ reason: `approvalbot: the hook failed, so the call is refused: ${error.message}` }));
      if (answer.decision !== "allow") throw new Error(answer.reason);
    },

    // A session that goes idle with a call still waiting was interrupted, so its request is withdrawn.
    event: async ({ event }) => {
      if (event.type !== "session.idle") return;
      for (const [hook, session] of waiting) {
        if (session === event.properties.sessionID) hook.kill();
      }
    },
  };
};
