package inbox

import (
	"strings"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
)

func TestApproveIsReadAsPeopleTypeIt(t *testing.T) {
	once := wire.Answer{Decision: approval.AllowOnce}
	halfHour := wire.Answer{Decision: approval.AllowAlways, Grant: approval.GrantTerms{For: approval.Duration(30 * time.Minute)}}
	for text, want := range map[string]wire.Answer{
		"/approve abcd allow-once":                      once,
		"\u200e/Approve\u00a0abcd\n Allow Once.":        once,
		"!approve <abcd> allow_once":                    once,
		"`//approve abcd allow–once`":                   once,
		"/approve abcd allow-always --for 30m":          halfHour,
		"/approve abcd always —for=30M":                 halfHour,
		"/approve abcd: deny":                           {Decision: approval.Deny},
		"/approve abcd deny":                            {Decision: approval.Deny},
		"/approve abcd DENY use Staging, not prod":      {Decision: approval.Deny, Reason: "use Staging, not prod"},
		"/approve abcd deny --reason reason enough":     {Decision: approval.Deny, Reason: "reason enough"},
		"/approve abcd always --session --scope prefix": {Decision: approval.AllowAlways, Grant: approval.GrantTerms{Scope: approval.Prefix, Session: true}},

		"/approve abcd":                        {},
		"/approve abcd maybe":                  {},
		"/approve abcd allow never":            {},
		"/approve abcd yes but not in prod":    {},
		"/approve abcd allow-always --for":     {},
		"/approve abcd allow-always --for 0s":  {},
		"/approve abcd allow-always --for 30":  {},
		"/approve abcd allow-always --for -5m": {},
		"/approve abcd allow-always --scope":   {},
	} {
		name, rest := splitCommand(text)
		words := arguments(rest)
		id, got, err := parseApprove(words)
		if name != "approve" || (err != nil) != (want.Decision == "") || (err == nil && (got != want || id != "abcd")) {
			t.Errorf("%q: got %s %q %+v, %v; want %+v", text, name, id, got, err, want)
		}
	}
}

func TestWordsThatStartAsACommandDoesAreNoCommand(t *testing.T) {
	for _, text := range []string{"/usr/bin is the wrong folder", "!!!", "/", "!= is what you want", "`make test` first", "/v2 please"} {
		if name, _ := splitCommand(text); name != "" {
			t.Errorf("%q was read as the command %q", text, name)
		}
	}
	if name, rest := splitCommand("/Answer q7  run `a`\n\tthen `b`"); name != "answer" || rest != "q7  run `a`\n\tthen `b`" {
		t.Errorf("got %q and %q", name, rest)
	}
}

func FuzzApprove(f *testing.F) {
	f.Add("/approve abcd allow-always --for 30m --scope=prefix")
	f.Add("!approve x deny why")
	f.Fuzz(func(t *testing.T, text string) {
		name, rest := splitCommand(text)
		words := arguments(rest)
		if name != "" && !strings.ContainsAny(text, "/!") {
			t.Fatalf("%q was taken for a command", text)
		}
		_, answer, err := parseApprove(words)
		if err == nil && (answer.Decision == "" || answer.Grant.For < 0 || (answer.Decision != approval.Deny && normal(words[1]) == "deny")) {
			t.Fatalf("%q was read as %+v", text, answer)
		}
	})
}
