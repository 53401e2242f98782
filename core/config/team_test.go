package config_test

import (
	"strings"
	"testing"

	"approvalbot/core/config"
	"approvalbot/core/config/configtest"
)

func TestARuleThatCanNeverBeMetSaysWhy(t *testing.T) {
	const people = `people: {cy: ["strict:cy"], di: []},`
	rule := func(keys string) string {
		return `groups: {sre: ["cy", "di"], none: []}, approvals: {rules: [{` + keys + `}]}`
	}
	for text, want := range map[string]string{
		rule(`approvers: ["sre", "cy"], quorum: 3`):                          "it needs 3 people, but its approvers are only cy, di",
		rule(`approvers: ["requester"], quorum: 2`):                          "are only the requester; name more",
		rule(`approvers: ["requester"], barRequester: true`):                 "whom barRequester rules out",
		rule(`approvers: ["none"]`):                                          "groups with nobody in them",
		rule(`approvers: []`):                                                "nobody could ever answer",
		rule(`approvers: ["sres"]`):                                          `did you mean "sre"`,
		rule(`approvers: ["sre"], match: {dirs: ["prod/*"]}`):                "start it with /",
		`groups: {sre: ["cyy"]}`:                                             `did you mean "cy"`,
		`groups: {cy: ["di"]}`:                                               "rename it",
		`approvals: {defaultApprovers: ["requestor"]}`:                       `did you mean "requester"`,
		`approvals: {defaultApprovers: ["requester"], rules: [{quorum: 2}]}`: "it names no approvers, and approvals.defaultApprovers",
		rule(`approvers: ["sre", "requester"], quorum: 3`):                   "",
		rule(`approvers: ["sre"], match: {dirs: ["/srv/**", "**/prod"]}`):    "",
	} {
		_, err := config.Parse("", []byte("{"+people+text+"}"), configtest.Env(nil))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnAdminTokenThatCouldBeGuessedIsRefused(t *testing.T) {
	for token, loads := range map[string]bool{
		"abc": false, "Zk3!pq9Xw2": false, "aaaaaaaaaaaaaaaaaaaaaaaa": false, "123456789012345678901234": false,
		"passwordpasswordpassword": false, "abcdefghijklmnopqrstuvwxyz": false, "changeme-changeme": false, "REPLACE_ME_WITH_A_TOKEN": false,
		"9f86d081884c7d659a2feaa0c55ad015": true, "correct horse battery staple": true,
	} {
		_, err := config.Parse("", []byte(`{gateway: {auth: {token: "`+token+`"}}}`), configtest.Env(nil))
		if (err == nil) != loads || err != nil && (!strings.Contains(err.Error(), "could be guessed") || strings.Contains(err.Error(), token)) {
			t.Errorf("%s: %v", token, err)
		}
	}
}
