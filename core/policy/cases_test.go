package policy

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/setting"
)

// debian is a machine with every program that the labelled cases name, whatever this one has.
type debian struct{ exchange.Facts }

func (debian) Describe() exchange.Machine {
	return exchange.Machine{FactsVersion: exchange.FactsVersion, Path: "/usr/bin:/bin", Home: "/home/user"}
}
func (debian) List(string) ([]exchange.DirEntry, error) { return nil, nil }
func (debian) Script(string) (exchange.Script, error)   { return exchange.Script{}, nil }

func (debian) Lstat(path string) (exchange.File, error) {
	const programs = standIns + " echo pwd true false fold tac seq nl sha256sum md5sum base64 basename dirname uname realpath date du stat lsblk"
	switch path {
	case "/", "/usr", "/usr/bin", "/usr/sbin", "/tmp", "/tmp/empty", "/home", "/home/user":
		return exchange.File{Kind: pathname.Folder, Exec: true}, nil
	case "/bin":
		return exchange.File{Kind: pathname.Link, Target: "usr/bin"}, nil
	case "/usr/sbin/nologin", "/usr/sbin/chroot":
		return exchange.File{Kind: pathname.Regular, Exec: true}, nil
	}
	for name := range strings.FieldsSeq(programs) {
		if path == "/usr/bin/"+name {
			return exchange.File{Kind: pathname.Regular, Exec: true}, nil
		}
	}
	return exchange.File{}, nil
}

type labelledCase struct {
	ID, Profile, Command, Want, Why string
	// RefusedByRun marks a command that asks from a hook, and that bot run refuses because it cannot pin its code.
	RefusedByRun bool
}

func readLines[T any](t testing.TB, file string) (out []T) {
	t.Helper()
	data, err := os.ReadFile(file)
	must(t, err)
	for line := range strings.Lines(string(data)) {
		out = append(out, decode[T](t, line))
	}
	return out
}

func labelledProfiles(t testing.TB) map[string]setting.ExecConfig {
	t.Helper()
	data, err := os.ReadFile("testdata/profiles.json")
	must(t, err)
	out := map[string]setting.ExecConfig{}
	for name, profile := range decode[map[string]struct {
		Exec      setting.ExecConfig
		Allowlist []setting.Entry
	}](t, string(data)) {
		profile.Exec.Allowlist = profile.Allowlist
		out[name] = profile.Exec
	}
	return out
}

func compile(t testing.TB, exec setting.ExecConfig) *Rules {
	t.Helper()
	rules, err := Compile(Setup{Exec: exec})
	must(t, err)
	return rules
}

func TestLabelledCasesGetTheirVerdicts(t *testing.T) {
	t.Parallel()
	profiles := labelledProfiles(t)
	for _, c := range readLines[labelledCase](t, "testdata/cases.jsonl") {
		for _, launcher := range []exchange.Launcher{exchange.ByBot, exchange.ByAgent} {
			q := Query{Command: &exchange.Command{Text: c.Command, Cwd: "/tmp/empty", Launcher: launcher}}
			v := judgeBothWays(t, compile(t, profiles[c.Profile]), q, debian{})
			want := decode[exchange.Outcome](t, strconv.Quote(c.Want))
			if c.RefusedByRun && launcher == exchange.ByBot {
				want = exchange.Deny
			}
			if v.Outcome != want || v.Reason == "" {
				t.Errorf("%s %q: got %v (%s), want %s: %s", c.ID, c.Command, v.Outcome, v.Reason, want, c.Why)
			}
		}
	}
}
