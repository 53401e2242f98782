// Package auth says who is calling and what they may do.
//
// Caller.Sees and Caller.MayAnswer are the one rule for every surface that takes a token.
// A session, a question or a grant is judged by them as a request of the same owner would be.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/fault"
)

// Scope is what a token may do.
type Scope string

// The scopes. Admin covers the other two.
const (
	Request Scope = "request"
	Approve Scope = "approve"
	Admin   Scope = "admin"
)

// TokenID names a token without revealing it.
type TokenID string

// The callers that hold no issued token. Each secret that replaces the config's first gets an id that starts with ConfigID.
const (
	LocalID    TokenID = "socket"
	ConfigID   TokenID = "config"
	TerminalID TokenID = "terminal"
)

// Token describes a caller. The secret itself is never kept.
type Token struct {
	ID    TokenID `json:"id,omitempty"`
	Name  string  `json:"name,omitempty"`
	Scope Scope   `json:"scope"`
	// Agent is the only agent that a request token can ask as. One that an invitation gave has none, and asks as any.
	Agent approval.AgentID `json:"agentId,omitempty"`
	// Person is who holds it. They own what it asks, and its answers are theirs.
	Person approval.Person `json:"person,omitempty"`
	// Device limits an approve token to the requests aimed at that device.
	Device    approval.DeviceID `json:"deviceId,omitempty"`
	CreatedAt time.Time         `json:"createdAt,omitzero"`
}

// Caller is a token in use on one surface, such as "api" or "console".
type Caller struct {
	Token
	Via approval.Channel
	// Only, if set, is the one kind of request that the surface can show.
	Only approval.Kind `json:",omitempty"`
}

// Local is whoever reaches the socket: any agent of the gateway's own OS user.
var Local = Caller{Token: Token{ID: LocalID, Name: "local", Scope: Request}, Via: "socket"}

// Issue checks t, completes it and returns its secret.
func (t *Token) Issue(now time.Time) (string, error) {
	switch {
	case t.Scope != Request && t.Scope != Approve && t.Scope != Admin:
		return "", fault.New(fault.Invalid, "scope %q is not request, approve or admin", t.Scope)
	case t.Agent != "" && t.Scope != Request:
		return "", fault.New(fault.Invalid, "only a request token is tied to an agent")
	case t.Agent == approval.EveryAgent:
		return "", fault.New(fault.Invalid, "a request token is for one agent; name it")
	case t.Device != "" && t.Scope != Approve:
		return "", fault.New(fault.Invalid, "only an approve token is tied to a device")
	}
	if t.Scope == Request && t.Agent == "" {
		t.Agent = approval.DefaultAgent
	}
	t.ID, t.CreatedAt = TokenID("t-"+approval.NewID(approval.Exec)), now
	if t.Name == "" {
		t.Name = string(t.ID)
	}
	return secretPrefix(t.Scope) + strings.ToLower(rand.Text()), nil
}

// A secret shows its scope, so that a hook can tell a deciding token in an agent's environment.
func secretPrefix(scope Scope) string { return "abot_" + string(scope) + "_" }

// CanDecide reports whether secret is an issued token of a scope that can decide.
func CanDecide(secret string) bool {
	return strings.HasPrefix(secret, secretPrefix(Approve)) || strings.HasPrefix(secret, secretPrefix(Admin))
}

// Hash is how a secret is stored and looked up.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Need refuses a caller that lacks scope.
func (c Caller) Need(scope Scope) error {
	switch {
	case c.Scope == scope || c.Scope == Admin:
		return nil
	case c.ID == LocalID:
		return fault.New(fault.Forbidden, "the local socket can only ask, wait and list; "+
			"export APPROVALBOT_OPERATOR_TOKEN=$(bot token create --scope %s)", scope)
	}
	return fault.New(fault.Forbidden, "this needs a token of scope %s, and %q has scope %s; "+
		"get one with: bot token create --scope %[1]s", scope, c.Name, c.Scope)
}

// Sees reports whether the caller may read r. A requester sees what its own owner asked, and
// an approver sees their own requests and those that they could be asked to answer.
func (c Caller) Sees(r *approval.Record) bool {
	switch {
	case c.Only != "" && c.Only != r.Kind:
		return false
	case c.Scope == Admin:
		return true
	case c.Scope == Request:
		return c.Person == r.Owner && (c.Agent == "" || c.Agent == r.Agent)
	case c.Scope != Approve || !c.onDeviceOf(r):
		return false
	}
	own := c.Person != "" && c.Person == r.Owner
	return own || !r.Terms.Named() || r.Terms.Names(c.Person)
}

func (c Caller) onDeviceOf(r *approval.Record) bool {
	if c.Device == "" {
		return len(r.Devices) == 0
	}
	return slices.Contains(r.Devices, c.Device)
}

// MayAnswer refuses a caller who may not answer r now. Where approvers are named, an admin is no exception.
func (c Caller) MayAnswer(r *approval.Record) error {
	if err := c.Need(Approve); err != nil {
		return err
	}
	switch {
	case !c.Sees(r):
		return fault.New(fault.Forbidden, "this token may not answer that")
	case !r.Terms.Named() || r.Terms.Admits(c.Person, time.Now()):
		return nil
	case r.Terms.Names(c.Person):
		return fault.New(fault.Forbidden, "you are a backup approver, and may answer in %s", time.Until(r.Terms.EscalateAt).Round(time.Second))
	case c.Person == "":
		return fault.New(fault.Forbidden, "only its named approvers (%s) may answer that, and this token names nobody; "+
			"get one with: bot token create --scope approve --person NAME", approval.Names(r.Terms.Approvers()))
	}
	return fault.New(fault.Forbidden, "only its named approvers (%s) may answer that", approval.Names(r.Terms.Approvers()))
}

// Actor is how the caller appears in records and the log.
func (c Caller) Actor() approval.Actor {
	return approval.Actor{Channel: c.Via, User: approval.UserID(c.Name), Person: c.Person}
}
