package openclaw

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
)

func TestHelloHasWhatTheSchemaDemands(t *testing.T) {
	scene(t, "", func(w *world) {
		w.open().connect(adminToken, `scopes: ["operator.admin", "operator.read"]`).gives(`{
			type: "hello-ok", protocol: 4, server: {version: "dev", connId: "…"}, snapshot: {},
			features: {events: ["connect.challenge", "tick", "exec…", "exec…", "plugin…", "plugin…"]},
			auth: {role: "operator", scopes: ["operator.admin"]},
			policy: {maxPayload: 26214400, maxBufferedBytes: 52428800, tickIntervalMs: 30000}}`)
	})
}

func TestABadHandshakeIsAnsweredAndClosed(t *testing.T) {
	scene(t, "", func(w *world) {
		for _, bad := range []struct {
			method, params, failure string
			status                  websocket.StatusCode
		}{
			{"connect", `{minProtocol: 4, maxProtocol: 4, auth: {token: "wrong"}}`, `{code: "INVALID_REQUEST", details: {code: "AUTH_TOKEN_MISMATCH"}}`, 1008},
			{"connect", `{minProtocol: 4, maxProtocol: 4}`, `{details: {code: "AUTH_TOKEN_MISSING"}}`, 1008},
			{"connect", `{minProtocol: 1, maxProtocol: 3}`, `{details: {code: "PROTOCOL_MISMATCH", expectedProtocol: 4}}`, 1002},
			{"connect", `{minProtocol: 4, maxProtocol: 4, role: "node"}`, `{message: "invalid role…"}`, 1008},
			{"connect", `{minProtocol: 4, maxProtocol: 4, colour: 1}`, `{message: "invalid connect params: …"}`, 1008},
			{"exec.approval.list", `{}`, `{message: "invalid handshake…"}`, 1008},
		} {
			c := w.open()
			c.call(bad.method, "%s", bad.params).fails("%s", bad.failure)
			c.isClosedWith(bad.status)
		}
	})
}

func TestASilentClientIsClosed(t *testing.T) {
	scene(t, "", func(w *world) { w.open().isClosedWith(websocket.StatusPolicyViolation) })
}

func TestWrongTokensAreThrottled(t *testing.T) {
	scene(t, "", func(w *world) {
		for range 10 {
			w.open().connect("wrong", asAdmin).fails(`{details: {code: "AUTH_TOKEN_MISMATCH"}}`)
		}
		w.open().connect("wrong", asAdmin).fails(`{details: {code: "AUTH_RATE_LIMITED"}, retryable: true}`)
	})
}

func TestABrowserConnectsOnlyFromTheGatewaysOwnOrigin(t *testing.T) {
	scene(t, "", func(w *world) {
		for origin, want := range map[string]int{
			"http://gateway": 101, "https://approvals.example.com": 101, "https://other.example.com": 403, "http://gateway:8080": 403, "null": 403,
		} {
			options := &websocket.DialOptions{HTTPClient: w.http, HTTPHeader: http.Header{"Origin": {origin}}}
			ws, response, err := websocket.Dial(context.Background(), "ws://gateway/", options) //nolint:bodyclose // Dial owns it
			if err == nil {
				must(w, ws.CloseNow())
			}
			if response.StatusCode != want {
				w.Errorf("%s got %d, want %d", origin, response.StatusCode, want)
			}
		}
	})
}

func missing(scope string) string {
	return fmt.Sprintf(`{code: "FORBIDDEN", details: {code: "MISSING_SCOPE", missingScope: %q, requiredScopes: [%[1]q]}}`, scope)
}

func TestAConnectionGetsNoMoreThanItAskedForOrItsTokenHas(t *testing.T) {
	scene(t, "", func(w *world) {
		modest := w.connect(adminToken, asApprover)
		modest.park("a1", "")
		modest.call("exec.approvals.get", `{}`).fails("%s", missing("operator.admin"))
		w.connect(adminToken, `scopes: []`).call("exec.approval.list", `{}`).fails("%s", missing("operator.approvals"))

		approver := w.open()
		approver.connect(w.token(auth.Token{Scope: auth.Approve}), asAdmin).gives(`{auth: {scopes: ["operator.approvals"]}}`)
		approver.call("exec.approvals.set", `{}`).fails("%s", missing("operator.admin"))
		approver.call("exec.approval.request", `{command: "ls"}`).fails("%s", missing("operator.admin"))
		approver.call("exec.approval.resolve", `{id: "a1", decision: "deny"}`).gives(`{ok: true}`)
	})
}

func TestARequestTokenOnlyAsksAndWaitsForItsOwnAgent(t *testing.T) {
	scene(t, "", func(w *world) {
		agent, admin := w.open(), w.connect(adminToken, asAdmin)
		agent.connect(w.token(auth.Token{Scope: auth.Request, Agent: "ci"}), asAdmin+watching).gives(`{auth: {scopes: ["operator.request"]}}`)
		admin.park("others", "")
		agent.park("own", "")
		for name := range methods() {
			if !strings.HasSuffix(name, ".request") && !strings.HasSuffix(name, ".waitDecision") {
				agent.call(name, `{id: "own", decision: "allow-once"}`).fails(`{code: "FORBIDDEN"}`)
			}
		}
		agent.call("exec.approval.waitDecision", `{id: "others"}`).fails(`{message: "approval expired or not found"}`)
		agent.call("exec.approval.request", `{command: "ls", agentId: "main"}`).fails(`{code: "FORBIDDEN"}`)
		agent.hearsNothing()
		admin.call("exec.approval.get", `{id: "own"}`).gives(`{agentId: "ci"}`)
	})
}

func TestRevokingATokenClosesItsConnections(t *testing.T) {
	scene(t, "", func(w *world) {
		c := w.connect(w.token(auth.Token{Scope: auth.Request, Name: "ci"}), asApprover)
		c.park("a1", "")
		_, err := core.Admin{Store: w.store}.RevokeToken(context.Background(), "ci")
		must(w, err)
		c.isClosedWith(websocket.StatusPolicyViolation)
	})
}

type phone ed25519.PrivateKey

func newPhone(seed byte) phone { return phone(ed25519.NewKeyFromSeed(append(make([]byte, 31), seed))) }

func (p phone) id() approval.DeviceID {
	return approval.DeviceID(fmt.Sprintf("%x", sha256.Sum256(p[32:])))
}

// proof is what a device claims, and the text that it signs as a format for its id, time, token and nonce.
type proof struct {
	id          approval.DeviceID
	nonce, text string
	at          time.Time
}

const (
	signedV2 = "v2|%s|cli|cli|operator|operator.approvals|%d|%s|%s"
	signedV3 = "v3|%s|cli|cli|operator|operator.approvals|%d|%s|%s|linux|pc"
)

func (p phone) connect(w *world, token string, alter func(*proof)) (*client, frame) {
	w.Helper()
	c := w.open()
	claim := proof{id: p.id(), nonce: c.challenge.at("payload", "nonce").(string), text: signedV3, at: time.Now()}
	alter(&claim)
	signature := ed25519.Sign(ed25519.PrivateKey(p), fmt.Appendf(nil, claim.text, claim.id, claim.at.UnixMilli(), token, claim.nonce))
	encode := base64.RawURLEncoding.EncodeToString
	return c, c.connect(token, asApprover+watching+fmt.Sprintf(`, device: {id: %q, publicKey: %q, signature: %q, signedAt: %d, nonce: %q}`,
		claim.id, encode(p[32:]), encode(signature), claim.at.UnixMilli(), claim.nonce))
}

func honest(*proof) {}

func TestATokenTiedToADeviceNeedsThatDevicesSignature(t *testing.T) {
	scene(t, "", func(w *world) {
		own, other := newPhone(1), newPhone(2)
		token := w.token(auth.Token{Scope: auth.Approve, Device: own.id()})
		w.open().connect(token, asApprover).fails(`{details: {code: "DEVICE_IDENTITY_REQUIRED"}}`)
		for _, try := range []struct {
			phone
			alter func(*proof)
			code  string
		}{
			{own, honest, ""},
			{own, func(p *proof) { p.text = signedV2 }, ""},
			{other, honest, "DEVICE_IDENTITY_REQUIRED"},
			{other, func(p *proof) { p.id = own.id() }, "DEVICE_AUTH_DEVICE_ID_MISMATCH"},
			{own, func(p *proof) { p.nonce = "an earlier one" }, "DEVICE_AUTH_NONCE_MISMATCH"},
			{own, func(p *proof) { p.at = p.at.Add(-121 * time.Second) }, "DEVICE_AUTH_SIGNATURE_EXPIRED"},
			{own, func(p *proof) { p.text = strings.Replace(p.text, "approvals", "read", 1) }, "DEVICE_AUTH_SIGNATURE_INVALID"},
		} {
			if _, answer := try.connect(w, token, try.alter); try.code == "" {
				answer.gives(`{type: "hello-ok"}`)
			} else {
				answer.fails(`{details: {code: %q}}`, try.code)
			}
		}
	})
}

func TestARequestAimedAtADeviceIsSeenByItAndByAdminsAlone(t *testing.T) {
	scene(t, "", func(w *world) {
		aimed, other := newPhone(1), newPhone(2)
		target, _ := aimed.connect(w, w.token(auth.Token{Scope: auth.Approve, Device: aimed.id()}), honest)
		bystander, _ := other.connect(w, adminToken, honest)
		untied := w.connect(w.token(auth.Token{Scope: auth.Approve}), asApprover)
		agent := w.connect(adminToken, asAdmin)
		agent.park("open", "")
		agent.park("aimed", fmt.Sprintf("approvalReviewerDeviceIds: [%q]", aimed.id()))

		target.event().has(`{seq: 1, payload: {id: "aimed"}}`)
		bystander.hearsNothing()
		for c, want := range map[*client]string{target: `[{id: "aimed"}]`, bystander: `[]`, untied: `[{id: "open"}]`, agent: `[{id: "open"}, {id: "aimed"}]`} {
			c.call("exec.approval.list", `{}`).gives("%s", want)
		}
		for _, c := range []*client{bystander, untied} {
			c.call("approval.resolve", `{id: "aimed", kind: "exec", decision: "deny"}`).fails(`{message: "approval not found"}`)
		}
		target.call("exec.approval.resolve", `{id: "aimed", decision: "allow-once"}`).gives(`{ok: true}`)
		agent.answer().gives(`{id: "aimed", decision: "allow-once"}`)
	})
}
