package approval

import "time"

// GrantID names a stored grant.
type GrantID string

// Scope is how much a grant covers.
type Scope string

// The scopes, narrowest first.
const (
	// Exact covers one argv, in one folder, with one script content.
	Exact Scope = "exact"
	// Prefix covers commands that start with the same words.
	Prefix Scope = "prefix"
	// Program covers one executable with any arguments.
	Program Scope = "program"
	// Tool covers one of an agent's tools in one project.
	Tool Scope = "tool"
	// Host covers connections from the sandbox to one host and port.
	Host Scope = "host"
	// Pattern is an allowlist entry that an operator wrote.
	Pattern Scope = "pattern"
)

// Grant is a stored permission: an allowlist entry, or what allow-always left behind.
type Grant struct {
	ID    GrantID `json:"id,omitempty"`
	Agent AgentID `json:"agentId,omitempty"`
	Scope Scope   `json:"scope"`
	// Private limits it to the requests of Owner, who may be nobody. Allow-always stores only private grants.
	Private bool   `json:"private,omitempty"`
	Owner   Person `json:"owner,omitempty"`
	// Leave marks a grant that was made for leaving the sandbox. It counts for nothing else, and no other counts there.
	Leave bool `json:"leave,omitempty"`

	// Pattern is a glob for the Pattern scope, a tool's name for the Tool scope, host:port for the Host scope,
	// and otherwise the resolved executable's path, taken literally.
	Pattern    string `json:"pattern"`
	ArgPattern string `json:"argPattern,omitempty"`
	// Target is the file that Pattern led to when the grant was made, if Pattern is a link.
	Target string `json:"target,omitempty"`
	// Digest covers what an Exact grant pins, or the one request that a Tool grant is limited to.
	// It is a hash because arguments hold secrets.
	Digest string `json:"digest,omitempty"`
	// Args are the leading arguments that a Prefix grant requires.
	Args []string `json:"args,omitempty"`
	// Dir is the folder or project in which the grant holds. Empty means anywhere.
	Dir string `json:"dir,omitempty"`
	// Summary says in plain, masked words what is covered: "npm test …".
	Summary string `json:"summary,omitempty"`

	Session   SessionKey `json:"sessionKey,omitempty"`
	ExpiresAt time.Time  `json:"expiresAt,omitzero"`
	CreatedAt time.Time  `json:"createdAt,omitzero"`
	CreatedBy *Actor     `json:"createdBy,omitempty"`
	Approval  ID         `json:"approvalId,omitempty"`
}

// Reaches reports whether the grant can cover a request of owner's.
func (g *Grant) Reaches(owner Person) bool {
	return g.Owner == owner || !g.Private && g.Owner == ""
}

// IsOf reports whether a person owns the grant, or gave it with allow-always. An entry that an admin wrote is nobody's.
func (g *Grant) IsOf(person Person) bool {
	given := g.Approval != "" && g.CreatedBy != nil && g.CreatedBy.Person == person
	return person != "" && (g.Owner == person || given)
}

// Offer is one thing that allow-always can store: a grant for each part of a
// command that policy missed. The grants have no id, agent or lifetime yet.
type Offer struct {
	Scope Scope `json:"scope"`
	// Summary completes "Always covers …": "`npm test …` here".
	Summary string  `json:"summary"`
	Grants  []Grant `json:"grants"`
	// Session means that the grants hold for the request's session only, whatever terms an answer gives.
	Session bool `json:"session,omitempty"`
}

// GrantTerms choose among offers. The zero value is the default offer, for ever.
type GrantTerms struct {
	Scope Scope    `json:"scope,omitempty"`
	For   Duration `json:"for,omitzero"`
	// Session limits the grant to the request's session.
	Session bool `json:"session,omitempty"`
}
