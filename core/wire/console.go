package wire

import "time"

// ConsoleLinkPath is where an operator token is exchanged for a ConsoleLink.
const ConsoleLinkPath = "/console/links"

// ConsoleLink signs one browser in to the console, once.
type ConsoleLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expiresAt"`
}
