package openclaw

import (
	"strings"
	"testing"
	"time"
)

func TestAnExecRequestIsShownDecidedAndAnsweredTwice(t *testing.T) {
	scene(t, "", func(w *world) {
		agent, desk := w.connect(adminToken, asAdmin), w.connect(adminToken, asAdmin+watching)
		now := time.Now().UnixMilli()
		agent.call("exec.approval.request", `{id: "deploy-1", command: "git push && echo $(id)", cwd: "/srv/app", host: "gateway", agentId: null,
			env: {CI: "1"}, turnSourceChannel: "webchat", turnSourceTo: "x", commandArgv: ["git"], twoPhase: true, timeoutMs: 60000}`).
			gives(`{status: "accepted", id: "deploy-1", deliveryRoute: "approval-client", createdAtMs: %d, expiresAtMs: %d}`, now, now+60000)
		const entry = `{approvalKind: "exec", id: "deploy-1", request: {
			command: "git push && echo $(id)", cwd: "/srv/app", host: "gateway", nodeId: null, agentId: "main", envKeys: ["CI"],
			allowedDecisions: ["allow-once", "allow-always", "deny"], commandAnalysis: {commandCount: 2, nestedCommandCount: 1}}}`
		desk.event().has(`{event: "exec.approval.requested", seq: 1, payload: ` + entry + `}`)
		desk.call("exec.approval.list", `{}`).gives(`[` + entry + `]`)
		desk.call("plugin.approval.list", `{}`).gives(`[]`)
		desk.call("openclaw.approval.list", `{}`).gives(`[]`)
		desk.call("exec.approval.grants.list", `{}`).gives(`{grants: []}`)
		desk.call("exec.approval.get", `{id: "depl"}`).gives(`{id: "deploy-1", commandText: "git push…", commandPreview: null}`)
		desk.call("approval.get", `{id: "deploy-1"}`).gives(`{approval: {status: "pending", presentation: {kind: "exec"},
			urlPath: "/approve/deploy-1", resolvedAtMs: "(absent)", reason: "(absent)", source: "(absent)", resolver: "(absent)"}}`)

		desk.call("exec.approval.resolve", `{id: "deploy-1", decision: "allow-always"}`).gives(`{ok: true}`)
		agent.answer().has(`{id: "2"}`).gives(`{id: "deploy-1", decision: "allow-always", status: "(absent)"}`)
		desk.event().has(`{event: "exec.approval.resolved", seq: 2, payload: {decision: "allow-always", resolvedBy: "openclaw:admin", request: {cwd: "/srv/app"}}}`)
		agent.call("exec.approval.waitDecision", `{id: "deploy-1"}`).gives(`{decision: "allow-always", terminalReason: "user"}`)
		agent.hearsNothing()
	})
}

func TestAPluginRequestHasItsOwnIDLifetimeAndFamily(t *testing.T) {
	scene(t, "", func(w *world) {
		agent, desk := w.connect(adminToken, asAdmin), w.connect(adminToken, asAdmin+`, caps: ["plugin-approvals"]`)
		id := agent.call("plugin.approval.request", `{title: "Send mail", description: "To the list", toolName: "mail",
			allowedDecisions: ["allow-once", "deny"], twoPhase: true}`).
			gives(`{id: "plugin:…", expiresAtMs: %d}`, time.Now().UnixMilli()+120_000).at("payload", "id")
		desk.event().has(`{event: "plugin.approval.requested", payload: {approvalKind: "plugin", request: {title: "Send mail", severity: "warning"}}}`)
		desk.call("exec.approval.resolve", `{id: %q, decision: "deny"}`, id).fails(`{message: "unknown or expired approval id"}`)
		desk.call("exec.approval.waitDecision", `{id: %q}`, id).fails(`{message: "approval expired or not found"}`)
		desk.call("plugin.approval.resolve", `{id: %q, decision: "allow-always"}`, id).
			fails(`{message: "allow-always is unavailable…", details: {reason: "(absent)", allowedDecisions: ["allow-once", "deny"]}}`)
		desk.call("approval.resolve", `{id: %q, kind: "plugin", decision: "deny"}`, id).
			gives(`{applied: true, approval: {status: "denied", presentation: {kind: "plugin", toolName: "mail", pluginId: null}}}`)
		agent.answer().gives(`{decision: "deny"}`)

		// A client that shows only plugin requests is no route for a command.
		agent.call("exec.approval.request", `{command: "ls", twoPhase: true}`).gives(`{decision: null}`)
	})
}

func TestWithNoRouteAskFallbackSettlesAtOnce(t *testing.T) {
	scene(t, `agents: {list: [{id: "trusted", tools: {exec: {askFallback: "full"}}}]}`, func(w *world) {
		c := w.connect(adminToken, asAdmin)
		c.call("exec.approval.request", `{id: "a1", command: "ls", twoPhase: true}`).gives(`{decision: null, reason: "…"}`)
		c.call("approval.get", `{id: "a1"}`).gives(`{approval: {status: "denied", reason: "no-route", resolver: {kind: "system"}}}`)
		c.call("exec.approval.request", `{command: "ls", agentId: "trusted"}`).gives(`{decision: "allow-once"}`)
	})
}

func TestASuppressedRequestIsListedButNotAnnounced(t *testing.T) {
	scene(t, "", func(w *world) {
		c := w.connect(adminToken, asAdmin+watching)
		c.call("exec.approval.request", `{command: "ls", suppressDelivery: true, `+parked+`}`).gives(`{deliveryRoute: "none"}`)
		c.hearsNothing()
		c.call("exec.approval.list", `{}`).gives(`[{request: {command: "ls"}}]`)
	})
}

func TestExpiryIsNullToTheRequesterAndADenialInTheEvent(t *testing.T) {
	scene(t, "", func(w *world) {
		agent, desk := w.connect(adminToken, asAdmin), w.connect(adminToken, asAdmin+watching)
		agent.call("exec.approval.request", `{id: "a1", command: "ls", timeoutMs: 5000}`).gives(`{decision: null}`)
		desk.event()
		desk.event().has(`{payload: {decision: "deny", resolvedBy: null}}`)
		desk.call("approval.get", `{id: "a1"}`).gives(`{approval: {status: "expired", reason: "timeout", decision: "(absent)"}}`)
		desk.call("exec.approval.resolve", `{id: "a1", decision: "allow-once"}`).fails(`{message: "unknown or expired approval id"}`)
	})
}

func TestAMalformedVerdictLeavesTheRequestPending(t *testing.T) {
	scene(t, "", func(w *world) {
		c := w.connect(adminToken, asAdmin)
		c.park("a1", `ask: "always"`)
		const unavailable = `{message: "allow-always is unavailable…", details: {reason: "APPROVAL_ALLOW_ALWAYS_UNAVAILABLE"}}`
		c.call("approval.resolve", `{id: "a1", kind: "plugin", decision: "allow-once"}`).fails(`{code: "INVALID_REQUEST"}`)
		c.call("approval.resolve", `{id: "a1", decision: "allow-once"}`).fails(`{message: "invalid approval.resolve params: …"}`)
		c.call("approval.resolve", `{id: "a1", kind: "exec", decision: "allow-always"}`).fails(unavailable)
		c.call("exec.approval.resolve", `{id: "a1", decision: "allow-always"}`).fails(unavailable)
		c.call("exec.approval.resolve", `{id: "a1", decision: "yes"}`).fails(`{message: "invalid decision"}`)
		c.call("approval.get", `{id: "a1"}`).gives(`{approval: {status: "pending", presentation: {allowedDecisions: ["allow-once", "deny"]}}}`)
	})
}

func TestALateAnswerChangesNothing(t *testing.T) {
	scene(t, "", func(w *world) {
		w.connect(adminToken, asAdmin).park("a1", "")
		c := w.connect(adminToken, asAdmin)
		for range 2 {
			c.call("exec.approval.resolve", `{id: "a1", decision: "allow-once"}`).gives(`{ok: true}`)
		}
		c.call("exec.approval.resolve", `{id: "a1", decision: "deny"}`).
			fails(`{message: "approval already resolved", details: {reason: "APPROVAL_ALREADY_RESOLVED"}}`)
		c.call("approval.resolve", `{id: "a1", kind: "exec", decision: "deny"}`).gives(`{applied: false, approval: {
			status: "allowed", decision: "allow-once", reason: "user", source: {agentId: "main"}, resolver: {kind: "runtime", id: "admin"}}}`)
		c.call("exec.approval.get", `{id: "a1"}`).fails(`{message: "unknown or expired approval id"}`)
	})
}

func TestRefusalsHaveTheWordsThatClientsKnow(t *testing.T) {
	scene(t, "", func(w *world) {
		c := w.connect(adminToken, asAdmin)
		c.park("build-1", "")
		c.park("build-2", "")
		for _, bad := range [][4]string{
			{"approval.get", `{id: "none"}`, "approval not found", "APPROVAL_NOT_FOUND"},
			{"approval.get", `{id: "BUILD-1"}`, "approval not found", "APPROVAL_NOT_FOUND"},
			{"approval.resolve", `{id: "build", kind: "exec", decision: "deny"}`, "approval not found", "APPROVAL_NOT_FOUND"},
			{"exec.approval.get", `{id: "none"}`, "unknown or expired approval id", "APPROVAL_NOT_FOUND"},
			{"exec.approval.resolve", `{id: "none", decision: "deny"}`, "unknown or expired approval id", "APPROVAL_NOT_FOUND"},
			{"exec.approval.resolve", `{id: "build", decision: "deny"}`, "ambiguous approval id prefix…"},
			{"exec.approval.get", `{id: "build"}`, "ambiguous approval id prefix…"},
			{"exec.approval.get", `{}`, "invalid exec.approval.get params: …"},
			{"exec.approval.request", `{id: "build-1", command: "ls"}`, "approval id already pending"},
			{"exec.approval.request", `{id: "..", command: "ls"}`, "approval id must…", "INVALID_APPROVAL_ID"},
			{"exec.approval.request", `{id: "plugin:1", command: "ls"}`, "approval id must…", "INVALID_APPROVAL_ID"},
			{"exec.approval.request", `{command: "` + strings.Repeat("a", 256<<10+1) + `"}`, "command exceeds…", "EXEC_APPROVAL_COMMAND_DISPLAY_LIMIT"},
			{"exec.approval.request", `{command: "ls", colour: 1}`, "invalid exec.approval.request params: …"},
			{"exec.approval.request", `{command: "ls", timeoutMs: 0}`, "invalid exec.approval.request params: …"},
			{"exec.approval.request", `{command: "ls", host: "node", nodeId: "n"}`, "systemRunPlan is required…"},
			{"plugin.approval.request", `{title: "` + strings.Repeat("é", 81) + `", description: "d"}`, "invalid plugin.approval.request params: title…"},
			{"plugin.approval.request", `{title: "t", description: "d", timeoutMs: 600001}`, "invalid plugin.approval.request params: timeoutMs…"},
			{"approval.history", `{limit: 101}`, "invalid approval.history params: …"},
			{"plugin.approval.get", `{}`, "unknown method: plugin.approval.get"},
		} {
			answer := c.call(bad[0], "%s", bad[1])
			answer.fails(`{code: "INVALID_REQUEST", message: %q}`, bad[2])
			if bad[3] != "" {
				answer.fails(`{details: {reason: %q}}`, bad[3])
			}
		}
	})
}

func TestANodesRequestShowsItsPlan(t *testing.T) {
	scene(t, "", func(w *world) {
		c := w.connect(adminToken, asAdmin)
		c.park("a1", `host: "node", nodeId: "mini", systemRunPlan: {argv: ["rm", "x"], commandText: "rm x", cwd: "/tmp", agentId: null, sessionKey: null}`)
		c.call("exec.approval.list", `{}`).gives(`[{request: {command: "rm x", cwd: "/tmp", host: "node", nodeId: "mini"}}]`)
	})
}

func TestClientsSeeNoSecretAndNoHiddenCharacter(t *testing.T) {
	scene(t, "", func(w *world) {
		c := w.connect(adminToken, asAdmin)
		c.call("exec.approval.request", `{id: "a1", command: "ls \u202e\u001b %s", warningText: "uses %[1]s", `+parked+`}`, adminToken)
		shown := c.call("approval.get", `{id: "a1"}`).gives(`{approval: {presentation: {commandText: "ls \\u{202E}\\x1B …", warningText: "uses …"}}}`)
		for _, key := range []string{"commandText", "warningText"} {
			if text := shown.at("payload", "approval", "presentation", key).(string); strings.Contains(text, adminToken) {
				w.Errorf("%s is %q", key, text)
			}
		}
	})
}

func TestHistoryPagesThroughEndedRequests(t *testing.T) {
	scene(t, "", func(w *world) {
		c := w.connect(adminToken, asAdmin)
		for _, id := range []string{"a1", "a2", "a3"} {
			c.call("exec.approval.request", `{id: %q, command: "ls"}`, id)
		}
		c.park("pending", "")
		cursor := c.call("approval.history", `{limit: 2}`).gives(`{items: [{id: "a3"}, {id: "a2"}]}`).at("payload", "nextCursor")
		c.call("approval.history", `{cursor: %q}`, cursor).gives(`{items: [{id: "a1"}], nextCursor: "(absent)"}`)
		c.call("approval.history", `{kind: "plugin"}`).gives(`{items: []}`)
	})
}

func TestTheDocumentIsReplacedWholeAndOnlyFromItsLatestHash(t *testing.T) {
	scene(t, `tools: {exec: {security: "allowlist"}}`, func(w *world) {
		c := w.connect(adminToken, asAdmin)
		hash := c.call("exec.approvals.get", `{}`).gives(`{file: {version: 1},
			resolvedDefaults: {security: "allowlist", ask: "on-miss", askFallback: "deny", autoAllowSkills: false}}`).at("payload", "hash")
		const file = `{version: 1, socket: {path: "/x"}, defaults: {security: "full", ask: "always"},
			agents: {"*": {allowlist: [{pattern: "/usr/bin/uptime", lastUsedAt: 1}]}}}`
		c.call("exec.approvals.set", `{file: `+file+`}`).fails(`{message: "exec approvals base hash required…"}`)
		c.call("exec.approvals.set", `{baseHash: %q, file: {version: 1, agents: {main: {mcpTools: []}}}}`, hash).
			fails(`{message: "invalid exec.approvals.set params: agents.main.mcpTools…"}`)
		c.call("exec.approvals.set", `{baseHash: %q, file: `+file+`}`, hash).
			gives(`{file: {agents: {"*": {allowlist: [{pattern: "/usr/bin/uptime"}]}}}, resolvedDefaults: {security: "allowlist", ask: "always"}}`)
		c.call("exec.approvals.set", `{baseHash: %q, file: {version: 1}}`, hash).fails(`{message: "exec approvals changed since last load…"}`)
	})
}
