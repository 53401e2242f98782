package adaptertest

import (
	"strings"
	"testing"

	"approvalbot/core/chat"
)

// CheckRefused fails unless each channel config is an error that holds its text.
func CheckRefused(t *testing.T, platform *chat.Platform, textByConfig map[string]string) {
	t.Helper()
	for channel, want := range textByConfig {
		if _, err := Load(t, platform, channel); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want one with %q", channel, err, want)
		}
	}
}

// CheckAddresses fails unless each to and threadId is read as its address. A
// zero address stands for an error.
func CheckAddresses(t *testing.T, platform *chat.Platform, addressByTarget map[[2]string]chat.Address) {
	t.Helper()
	for target, want := range addressByTarget {
		if got, err := platform.ParseAddress(target[0], target[1]); got != want || (err != nil) != (want == chat.Address{}) {
			t.Errorf("ParseAddress(%q) = %+v, %v; want %+v", target, got, err, want)
		}
	}
}

// CheckPermanent fails unless err is permanent and holds every one of the texts.
func CheckPermanent(t *testing.T, err error, texts ...string) {
	t.Helper()
	checkClass(t, "the call", err, true)
	for _, text := range texts {
		if err != nil && !strings.Contains(err.Error(), text) {
			t.Errorf("error %q does not say %q", err, text)
		}
	}
}
