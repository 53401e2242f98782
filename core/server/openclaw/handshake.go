package openclaw

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/coder/websocket"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
)

const (
	protocol      = 4
	role          = "operator"
	connectMethod = "connect"
)

// via names this surface in records and the log.
const via approval.Channel = "openclaw"

type scope string

// level orders the scopes. Each covers those before it.
type level int

const (
	nobody level = iota
	requester
	approver
	admin
)

// OpenClaw has no scope for a client that can ask but not decide, so the first is ours.
var scopes = [...]scope{requester: "operator.request", approver: "operator.approvals", admin: "operator.admin"}

// access is what a connection may do: no more than it asked for, and no more than its token may.
type access struct {
	level  level
	scopes []scope
	// asker makes and awaits requests. operator reads and decides them.
	asker, operator auth.Caller
}

func accessFor(caller auth.Caller, asked []scope, device approval.DeviceID) access {
	most := map[auth.Scope]level{auth.Request: requester, auth.Approve: approver, auth.Admin: admin}[caller.Scope]
	a := access{asker: caller, operator: caller, scopes: []scope{}}
	for _, name := range asked {
		granted := min(level(slices.Index(scopes[:], name)), most)
		if granted > nobody && !slices.Contains(a.scopes, scopes[granted]) {
			a.level = max(a.level, granted)
			a.scopes = append(a.scopes, scopes[granted])
		}
	}
	if caller.Scope == auth.Admin && a.level < admin {
		a.operator.Scope, a.operator.Device = auth.Approve, device
	}
	return a
}

func missingScope(l level) error {
	return &failure{
		Code: fault.Forbidden, Message: "missing scope: " + string(scopes[l]),
		Details: details{Code: "MISSING_SCOPE", MissingScope: scopes[l], RequiredScopes: []scope{scopes[l]}},
	}
}

type connectParams struct {
	MinProtocol int `json:"minProtocol"`
	MaxProtocol int `json:"maxProtocol"`
	Client      struct {
		ID           string `json:"id"`
		Mode         string `json:"mode"`
		Platform     string `json:"platform"`
		DeviceFamily string `json:"deviceFamily"`

		DisplayName, Version, BuildID, ModelIdentifier, TimeZone, InstanceID ignored
	} `json:"client"`
	Caps   []string `json:"caps"`
	Role   string   `json:"role"`
	Scopes []scope  `json:"scopes"`
	Device *device  `json:"device"`
	Auth   struct {
		Token string `json:"token"`

		BootstrapToken, DeviceToken, Password, ApprovalRuntimeToken, AgentRuntimeIdentityToken ignored
	} `json:"auth"`

	Commands, ComputerUse, WorkerRuns, Permissions, PathEnv, ModelCatalog, Locale, UserAgent ignored
}

// kinds returns the kinds of request that the client shows to a person. OpenClaw's own apps need not say.
func (p *connectParams) kinds() (kinds []approval.Kind) {
	apps := map[approval.Kind][]string{
		approval.Exec:   {"openclaw-control-ui", "openclaw-macos", "openclaw-ios", "openclaw-android"},
		approval.Plugin: {"openclaw-control-ui", "openclaw-tui"},
	}
	for _, kind := range approval.Kinds {
		if slices.Contains(p.Caps, "approvals") || slices.Contains(p.Caps, string(kind)+"-approvals") || slices.Contains(apps[kind], p.Client.ID) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

type connectCall struct {
	id     string
	params connectParams
}

// handshake challenges the client and sets the connection's access, or refuses it.
func (c *conn) handshake(ctx context.Context) (connect connectCall, admitted bool) {
	c.ws.SetReadLimit(maxHandshakeFrame)
	late := time.AfterFunc(clientTimeout, func() { c.close(websocket.StatusPolicyViolation, "no connect request came") })
	nonce := rand.Text()
	c.write(event{Type: "event", Event: "connect.challenge", Payload: tick{Nonce: nonce, TS: time.Now().UnixMilli()}})
	data, err := c.read()
	if !late.Stop() || err != nil {
		return connect, false
	}
	r, err := parseRequest(data)
	if err == nil && r.Method != connectMethod {
		err = invalid("", "invalid handshake: first request must be connect")
	}
	connect.id = r.ID
	if err == nil {
		err = r.decode(&connect.params)
	}
	if err == nil {
		c.access, err = c.admit(ctx, &connect.params, nonce)
	}
	if err != nil {
		c.refuse(r.ID, err)
	}
	return connect, err == nil
}

func (c *conn) admit(ctx context.Context, p *connectParams, nonce string) (a access, err error) {
	p.Role = cmp.Or(p.Role, role)
	switch {
	case p.MinProtocol > protocol || p.MaxProtocol < protocol:
		f := handshakeFailure("PROTOCOL_MISMATCH", "protocol mismatch: this gateway speaks version 4")
		f.Details.ExpectedProtocol = protocol
		return a, f
	case p.Role != role:
		return a, invalid("", "invalid role: this gateway serves operators only")
	case p.Auth.Token == "":
		return a, handshakeFailure("AUTH_TOKEN_MISSING", "unauthorized: no auth.token was sent; get one with `bot token create` where the gateway runs")
	}
	caller, err := c.guard.Check(ctx, c.raw.RemoteAddr().String(), p.Auth.Token, via)
	if err != nil {
		return a, err
	}
	var proven approval.DeviceID
	if p.Device != nil {
		if err := p.Device.verify(p, nonce, time.Now()); err != nil {
			return a, err
		}
		proven = p.Device.ID
	}
	if caller.Device != "" && caller.Device != proven {
		return a, handshakeFailure("DEVICE_IDENTITY_REQUIRED", "device identity required: this token works only with the signature of the device that it is tied to")
	}
	return accessFor(caller, p.Scopes, proven), nil
}

func handshakeFailure(code, message string) *failure {
	return &failure{Code: fault.Invalid, Message: message, Details: details{Code: code}}
}

// refuse ends a handshake.
func (c *conn) refuse(id string, err error) {
	c.answer(id, nil, err)
	if f, ok := errors.AsType[*failure](err); ok && f.Details.ExpectedProtocol != 0 {
		c.close(websocket.StatusProtocolError, "protocol mismatch")
	} else {
		c.close(websocket.StatusPolicyViolation, "connect failed")
	}
}

type hello struct {
	Type     string `json:"type"`
	Protocol int    `json:"protocol"`
	Server   struct {
		Version string `json:"version"`
		ConnID  string `json:"connId"`
	} `json:"server"`
	Features struct {
		Methods []string `json:"methods"`
		Events  []string `json:"events"`
	} `json:"features"`
	Snapshot struct{} `json:"snapshot"`
	Auth     struct {
		Role   string  `json:"role"`
		Scopes []scope `json:"scopes"`
	} `json:"auth"`
	Policy struct {
		MaxPayload       int   `json:"maxPayload"`
		MaxBufferedBytes int   `json:"maxBufferedBytes"`
		TickIntervalMs   int64 `json:"tickIntervalMs"`
	} `json:"policy"`
}

func (c *conn) hello() hello {
	h := hello{Type: "hello-ok", Protocol: protocol}
	h.Server.Version, h.Server.ConnID = cmp.Or(c.router.Version, "dev"), rand.Text()
	h.Features.Methods, h.Features.Events = slices.Sorted(maps.Keys(methods())), []string{"connect.challenge", "tick"}
	for _, kind := range approval.Kinds {
		h.Features.Events = append(h.Features.Events, eventName(kind, "requested"), eventName(kind, "resolved"))
	}
	h.Auth.Role, h.Auth.Scopes = role, c.scopes
	h.Policy.MaxPayload, h.Policy.MaxBufferedBytes, h.Policy.TickIntervalMs = maxFrame, 2*maxFrame, tickInterval.Milliseconds()
	return h
}
