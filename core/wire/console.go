package wire

import "time"

// ConsoleLinkPath is where an operator token is exchanged for a ConsoleLink.
// On the local socket, a GET of it gives the console's address with no code.
const ConsoleLinkPath = "/console/links"

// ConsoleLink signs one browser in to the console, once.
type ConsoleLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expiresAt"`
}
