package wire

import (
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
)

// JoinPath is the one call that takes no token, because it gives one for an invitation's code.
const JoinPath = "/v1/join"

// NewToken is a token with its secret, which is shown only this once.
type NewToken struct {
	auth.Token
	Secret string `json:"token"`
}

// Person is somebody whom the config names, who was invited or who holds a token.
type Person struct {
	Name approval.Person `json:"name"`
	// Identities are written "channel:id".
	Identities []string          `json:"identities,omitempty"`
	Groups     []approval.Person `json:"groups,omitempty"`
	Tokens     int               `json:"tokens"`
	// Invited means that they have an invitation which is not used up.
	Invited bool `json:"invited,omitempty"`
	Removed bool `json:"removed,omitempty"`
}

// Invite asks for an Invitation.
type Invite struct {
	Name approval.Person `json:"name"`
	// For is how long the code works. The default is an hour.
	For approval.Duration `json:"for,omitzero"`
}

// Invitation lets one person link one chat identity and set up one machine.
type Invitation struct {
	Name      approval.Person `json:"name"`
	Code      string          `json:"code"`
	ExpiresAt time.Time       `json:"expiresAt"`
	// URL is gateway.publicUrl, if that is set.
	URL string `json:"url,omitempty"`
	// Asked means that a list of approvers names the person, if only as the requester.
	Asked bool `json:"asked"`
}

// Join exchanges an invitation's code for the request token of one machine.
type Join struct {
	Code string `json:"code"`
	// Host names the machine in the token's name.
	Host string `json:"host,omitempty"`
}

// Removal counts what ended with a person.
type Removal struct {
	Name     approval.Person `json:"name"`
	Tokens   int             `json:"tokens"`
	Grants   int             `json:"grants"`
	Requests int             `json:"requests"`
	// InConfig means that people in the config file still lists them, to no effect.
	InConfig bool `json:"inConfig,omitempty"`
}
