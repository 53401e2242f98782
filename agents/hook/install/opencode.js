// Written by `bot hook install opencode`, which replaces any change made here.
// It puts every tool call to approvalbot, and throws unless the answer is an allow.
// It also passes on OpenCode's dialogs and ends of turn, and brings their answers back.
import { spawn } from "node:child_process";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";

const command = [];

export const Approvalbot = async ({ client, directory, worktree }) => {
  // `opencode run` rejects its own dialogs at once, and quits after one turn.
  const headless = process.argv.includes("run");
  const running = new Map(); // hook process -> { sessionID, dialogID }
  const sessions = new Map(); // id -> { parentID, title, agent, model, busy, answering, error, calls }

  const session = (id) => {
    if (!sessions.has(id)) sessions.set(id, { calls: new Map() });
    return sessions.get(id);
  };

  // A sub-agent has a session of its own, which counts as part of the conversation that started it.
  const rootOf = (id) => (session(id).parentID ? rootOf(session(id).parentID) : id);

  // run gives the hook one event and resolves to its answer, which is empty when it has nothing to say.
  const run = (name, sessionID, fields, dialogID) =>
    new Promise((done, fail) => {
      const hook = spawn(command[0], command.slice(1));
      let stdout = "";
      let stderr = "";
      running.set(hook, { sessionID, dialogID });
      hook.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
      hook.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
      hook.on("error", fail);
      hook.on("close", (status, signal) => {
        const wanted = running.delete(hook);
        if (status === 0) done(wanted ? stdout : "");
        else fail(new Error(stderr.trim() || `it ended with ${signal ?? status}`));
      });
      hook.stdin.on("error", () => {}); // the exit status says why it stopped reading
      const root = session(rootOf(sessionID));
      const event = {
        hook_event_name: name,
        session_id: rootOf(sessionID),
        cwd: directory,
        session_title: root.title?.startsWith("New session - ") ? "" : root.title,
        permission_mode: root.agent,
        agent_type: session(sessionID).parentID ? session(sessionID).agent : "",
        headless,
        ...fields,
      };
      hook.stdin.end(JSON.stringify(event));
    }).then((text) => JSON.parse(text || "{}"));

  // stop ends the hooks whose answers are no longer wanted. They withdraw what they asked.
  const stop = (matches) => {
    for (const [hook, about] of running) {
      if (matches(about)) {
        running.delete(hook);
        hook.kill();
      }
    }
  };

  // The plugin's client has no methods for answering dialogs.
  const reply = (kind, id, body) => client._client.post({ url: `/${kind}/${id}/reply`, body });

  // Without the agent's name, a prompt would switch a planning session to one that may edit.
  const prompt = (id, text) => {
    const { agent, model } = session(id);
    return client.session.promptAsync({ path: { id }, body: { agent, model, parts: [{ type: "text", text }] } });
  };

  const textOf = (parts) =>
    parts
      .filter((part) => part.type === "text" && !part.synthetic)
      .map((part) => part.text)
      .join("\n");

  // ruleBehind names the rule that singles out what a dialog asks about. A rule for a whole tool does not.
  const ruleBehind = async ({ sessionID, permission, patterns }) => {
    if (permission === "external_directory" || permission === "doom_loop") return permission;
    const { data: agents } = await client.app.agents();
    const rules = agents.find(({ name }) => name === session(sessionID).agent)?.permission;
    if (!rules) return permission;
    const matches = (glob, text) => {
      const source = glob.replace(/[.+^${}()|[\]\\]/g, "\\$&").replaceAll("?", ".").replaceAll("*", ".*");
      return new RegExp(`^${source.replace(/ \.\*$/, "( .*)?")}$`, "s").test(text);
    };
    const deciding = patterns.map((text) => rules.findLast((rule) => matches(rule.permission, permission) && matches(rule.pattern, text)));
    return deciding.find((rule) => rule?.action === "ask" && rule.pattern !== "*")?.pattern;
  };

  const answerPermission = async (asked) => {
    const call = session(asked.sessionID).calls.get(asked.tool?.callID) ?? { tool_name: asked.permission, tool_input: asked.metadata };
    const rule = await ruleBehind(asked).catch(() => asked.permission);
    const answer = await run("permission.asked", asked.sessionID, { ...call, permission_rule: rule }, asked.id);
    if (answer.decision === "allow") await reply("permission", asked.id, { reply: "once" });
    if (answer.decision === "deny") await reply("permission", asked.id, { reply: "reject", message: answer.reason });
  };

  const answerQuestion = async ({ id, sessionID, questions, tool }) => {
    if (session(sessionID).calls.get(tool?.callID)?.tool_name !== "plan_exit") {
      const answer = await run("question.asked", sessionID, { tool_name: "question", tool_input: { questions } }, id);
      if (answer.decision === "allow") await reply("question", id, { answers: answer.input.answers });
      return;
    }
    const file = questions[0].question.match(/^Plan at (.*) is complete/s)?.[1];
    const plan = file ? await readFile(resolve(worktree, file), "utf8").catch(() => "") : "";
    const answer = await run("question.asked", sessionID, { tool_name: "plan_exit", tool_input: { plan } }, id);
    if (answer.decision === "allow") await reply("question", id, { answers: [["Yes"]] });
    // OpenCode takes any answer but No as an approval, and No ends the turn. The words then start the next.
    if (answer.decision === "deny") {
      session(sessionID).feedback = answer.reason;
      const { error } = await reply("question", id, { answers: [["No"]] });
      if (error) session(sessionID).feedback = undefined;
    }
  };

  const endTurn = async (id) => {
    const state = session(id);
    // A failed turn goes idle twice, first while it is still closing its message. A prompt sent then would never run.
    const early = state.error && state.answering;
    state.answering = false;
    if (!state.busy || early) return;
    const { error, feedback } = state;
    Object.assign(state, { busy: false, error: undefined, feedback: undefined });
    state.calls.clear();
    // Whatever still waits was interrupted.
    stop(({ sessionID }) => sessionID === id);
    if (feedback) return prompt(id, feedback);
    if (state.parentID || error?.name === "MessageAbortedError") return;

    const { data: messages } = await client.session.messages({ path: { id }, query: { limit: 1 } });
    if (state.busy) return;
    const end = error ? { error: error.data?.message ?? error.name } : { last_assistant_message: textOf(messages.at(-1)?.parts ?? []) };
    const answer = await run("session.idle", id, end, "turn");
    if (answer.reason && !state.busy) await prompt(id, answer.reason);
  };

  const close = async (id) => {
    stop(({ sessionID }) => sessionID === id);
    if (session(id).agent && !session(id).parentID) await run("session.deleted", id, {});
    sessions.delete(id);
  };

  const noteMessage = (info) => {
    const state = session(info.sessionID);
    // An approved plan changes the agent with a message that raises no chat.message.
    if (!info.summary) state.agent = info.agent;
    state.answering = !info.time.completed;
    // OpenCode goes on after some errors, such as a full context.
    if (state.answering) state.error = undefined;
  };

  const events = {
    "session.created": ({ info }) => Object.assign(session(info.id), { parentID: info.parentID, title: info.title }),
    "session.updated": ({ info }) => Object.assign(session(info.id), { parentID: info.parentID, title: info.title }),
    "message.updated": ({ info }) => info.role === "assistant" && noteMessage(info),
    "session.error": ({ sessionID, error }) => sessionID && session(sessionID).busy && (session(sessionID).error = error),
    "session.idle": ({ sessionID }) => endTurn(sessionID),
    "session.deleted": ({ info }) => close(info.id),
    "permission.asked": (asked) => headless || answerPermission(asked),
    "question.asked": (asked) => headless || answerQuestion(asked),
  };
  for (const name of ["permission.replied", "question.replied", "question.rejected"]) {
    events[name] = ({ requestID }) => stop(({ dialogID }) => dialogID === requestID);
  }

  return {
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const call = { tool_name: tool, tool_input: args ?? {} };
      session(sessionID).busy = true;
      session(sessionID).calls.set(callID, call);
      const answer = await run("tool.execute.before", sessionID, call).catch((error) => ({
        reason: `approvalbot: the hook failed, so the call is refused: ${error.message}`,
      }));
      if (answer.decision !== "allow") throw new Error(answer.reason ?? "approvalbot: the call was interrupted");
      if (answer.input) Object.assign(args, answer.input);
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      Object.assign(session(sessionID), { agent: message.agent, model: message.model, busy: true });
      if (session(sessionID).parentID) return;
      await run("chat.message", sessionID, { prompt: textOf(parts) }).catch(() => {});
      stop((about) => about.sessionID === sessionID && about.dialogID === "turn");
    },

    // OpenCode must not wait for a person here, and a failure leaves its dialog to the desk.
    event: async ({ event }) => {
      Promise.resolve(events[event.type]?.(event.properties)).catch(() => {});
    },

    dispose: () => Promise.allSettled([...sessions.keys()].map(close)),
  };
};
