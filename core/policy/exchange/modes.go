package exchange

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

type (
	// Security says what may run without a person. It is also the type of askFallback.
	Security string
	// AskMode says when a person is asked.
	AskMode string
)

// The values of Security and AskMode.
const (
	SecurityDeny      Security = "deny"
	SecurityAllowlist Security = "allowlist"
	SecurityFull      Security = "full"

	AskAlways AskMode = "always"
	AskOnMiss AskMode = "on-miss"
	AskOff    AskMode = "off"
)

// Strictest first.
var (
	securities = []Security{SecurityDeny, SecurityAllowlist, SecurityFull}
	askModes   = []AskMode{AskAlways, AskOnMiss, AskOff}
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Security) UnmarshalText(text []byte) error { return OneOf(s, text, securities...) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *AskMode) UnmarshalText(text []byte) error { return OneOf(a, text, askModes...) }

// OneOf decodes a word that must be one of the values, and otherwise lists them in its error.
func OneOf[T ~string](into *T, text []byte, values ...T) error {
	if slices.Contains(values, T(text)) {
		*into = T(text)
		return nil
	}
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = string(v)
	}
	return fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
}

// Modes are the switches that both the config and the stored approvals document can set.
type Modes struct {
	Security        Security `json:"security,omitempty"`
	Ask             AskMode  `json:"ask,omitempty"`
	AskFallback     Security `json:"askFallback,omitempty"`
	AutoAllowSkills *bool    `json:"autoAllowSkills,omitempty"`
}

// Merge lays an agent's modes over the defaults of the same document.
func (m Modes) Merge(agent Modes) Modes {
	return Modes{
		Security:        cmp.Or(agent.Security, m.Security),
		Ask:             cmp.Or(agent.Ask, m.Ask),
		AskFallback:     cmp.Or(agent.AskFallback, m.AskFallback),
		AutoAllowSkills: cmp.Or(agent.AutoAllowSkills, m.AutoAllowSkills),
	}
}

// Stricter takes each mode from whichever side sets it, and the stricter where both do.
func (m Modes) Stricter(other Modes) Modes {
	skills := cmp.Or(m.AutoAllowSkills, other.AutoAllowSkills)
	if other.AutoAllowSkills != nil && !*other.AutoAllowSkills {
		skills = other.AutoAllowSkills
	}
	return Modes{
		Security:        stricter(securities, m.Security, other.Security),
		Ask:             stricter(askModes, m.Ask, other.Ask),
		AskFallback:     stricter(securities, m.AskFallback, other.AskFallback),
		AutoAllowSkills: skills,
	}
}

// Effective fills what is unset with the defaults.
func (m Modes) Effective() Modes {
	return Modes{Security: SecurityAllowlist, Ask: AskOnMiss, AskFallback: SecurityDeny, AutoAllowSkills: new(bool)}.Merge(m)
}

func stricter[T ~string](strictestFirst []T, a, b T) T {
	if a == "" || b != "" && slices.Index(strictestFirst, b) < slices.Index(strictestFirst, a) {
		return b
	}
	return a
}
