package policy

import (
	"fmt"
	"os"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/setting"
)

// benchHost is this machine, and an empty folder on it.
func benchHost(b *testing.B) (host.OS, string) {
	b.Helper()
	dir, err := os.MkdirTemp("", "bench")
	must(b, err)
	b.Cleanup(func() { os.RemoveAll(dir) })
	return host.OS{Machine: exchange.Machine{Path: "/usr/bin:/bin", Home: "/home/user", Protected: []string{"/home/user/.config/approvalbot", "/home/user/.local/state/approvalbot"}}}, dir
}

// BenchmarkRealCommands judges one command an iteration from a file of {"command":…} lines.
func BenchmarkRealCommands(b *testing.B) {
	corpus := os.Getenv("APPROVALBOT_CORPUS")
	if corpus == "" {
		b.Skip("set APPROVALBOT_CORPUS to a file of commands")
	}
	commands := readLines[labelledCase](b, corpus)
	machine, dir := benchHost(b)
	for _, setup := range []struct {
		name string
		exec setting.ExecConfig
	}{{"allowlist", labelledProfiles(b)["dev"]}, {"preset", setting.ExecConfig{Preset: setting.PresetCoding}}} {
		rules := compile(b, setup.exec)
		b.Run(setup.name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				rules.Judge(Query{Command: &exchange.Command{Text: commands[i%len(commands)].Command, Cwd: dir, Launcher: exchange.ByAgent}, Facts: machine})
			}
		})
	}
	rules := compile(b, labelledProfiles(b)["dev"])
	queries, facts := make([]Query, len(commands)), make([]exchange.Host, len(commands))
	for i, c := range commands {
		queries[i].Command = &exchange.Command{Text: c.Command, Cwd: dir, Launcher: exchange.ByAgent}
		facts[i] = host.Survey(*queries[i].Command, machine)
	}
	b.Run("facts", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			rules.Judge(on(queries[i%len(queries)], facts[i%len(facts)]))
		}
	})
	b.Run("survey", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			host.Survey(exchange.Command{Text: commands[i%len(commands)].Command, Cwd: dir, Launcher: exchange.ByAgent}, machine)
		}
	})
}

func BenchmarkStoredGrants(b *testing.B) {
	machine, dir := benchHost(b)
	rules := compile(b, setting.ExecConfig{})
	for _, count := range []int{10, 10_000} {
		grants := &Grants{}
		for i := range count {
			n := fmt.Sprintf("%05d", i)
			g := []approval.Grant{
				{Scope: approval.Exact, Pattern: "/usr/bin/ls", Digest: n, Dir: dir},
				{Scope: approval.Prefix, Pattern: "/usr/bin/ls", Args: []string{n}},
				{Scope: approval.Program, Pattern: "/usr/bin/ls", Session: approval.SessionKey(n)},
				{Scope: approval.Pattern, Pattern: "ls", ArgPattern: "^" + n},
				{Scope: approval.Pattern, Pattern: "/usr/bin/" + n + "*"},
			}[i%5]
			g.ID, g.Agent = approval.GrantID(n), approval.DefaultAgent
			must(b, grants.Add(g))
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				rules.Judge(Query{Command: &exchange.Command{Text: "ls -l source", Cwd: dir}, Asker: Asker{Grants: grants}, Facts: machine})
			}
		})
	}
}
