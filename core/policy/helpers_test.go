package policy

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/setting"
)

// world is a machine in a temporary folder: a home, a project, and stand-ins for every program.
type world struct {
	t                        testing.TB
	root, bin, home, project string
	host                     host.OS
	exec                     setting.ExecConfig
	plugin                   setting.PluginConfig
	team                     []TeamRule
	links                    map[string]string
	query                    Query
	stored                   int
}

const standIns = `ls cat grep find git sed awk jq xargs python3 perl node ruby npm npx pnpm go swift make pytest touch rm mv cp tee id
	sudo env nice nohup stdbuf timeout flock sh bash zsh busybox toybox cut uniq head tail tr wc sort printf test bot curl`

func newWorld(t testing.TB, exec string) *world {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	w := &world{t: t, root: root, bin: root + "/bin", home: root + "/home", project: root + "/home/project"}
	w.write(".git/HEAD", "")
	w.write(w.home+"/bot/config.json5", "{}")
	w.write(w.home+"/bot/state/bot.db", "")
	for name := range strings.FieldsSeq(standIns) {
		w.write(w.bin+"/"+name, "\x7fELF\x02\x01\x01")
	}
	w.host = host.OS{Machine: exchange.Machine{Path: w.bin, Home: w.home, Protected: []string{w.home + "/bot/config.json5", w.home + "/bot/state"}}}
	w.query = Query{Asker: Asker{Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Grants: &Grants{}}}
	w.query.Command = &exchange.Command{Cwd: w.project, Launcher: exchange.ByAgent}
	w.exec = decode[setting.ExecConfig](t, exec)
	w.exec.SafeBinTrustedDirs = append(w.exec.SafeBinTrustedDirs, setting.TrustedDir(w.bin))
	return w
}

func decode[T any](t testing.TB, text string) (v T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &v))
	return v
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// allowing is a config whose allowlist has the given bare names, and any other keys.
func allowing(names string, more ...string) string {
	var entries []string
	for name := range strings.FieldsSeq(names) {
		entries = append(entries, fmt.Sprintf(`{"pattern":%q}`, name))
	}
	return "{" + strings.Join(append(more, `"allowlist":[`+strings.Join(entries, ",")+"]"), ",") + "}"
}

func (w *world) write(name, content string) {
	w.t.Helper()
	name = pathname.Join(w.project, name)
	must(w.t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(w.t, os.WriteFile(name, []byte(content), 0o755))
}

func (w *world) link(name, target string) {
	w.t.Helper()
	must(w.t, os.Symlink(target, pathname.Join(w.project, name)))
}

func (w *world) rules() *Rules {
	w.t.Helper()
	rules, err := Compile(Setup{Agent: "coder", Exec: w.exec, Plugin: w.plugin, SkillBins: []string{"curl"}, Team: w.team, Links: w.links})
	must(w.t, err)
	return rules
}

func overWire[T any](t testing.TB, v T) T {
	t.Helper()
	data, err := json.Marshal(v)
	must(t, err)
	return decode[T](t, string(data))
}

func on(q Query, facts exchange.Host) Query {
	q.Facts = facts
	return q
}

// judgeBothWays insists that surveyed facts lead to the same verdict as the live host.
func judgeBothWays(t testing.TB, rules *Rules, q Query, machine exchange.Host) exchange.Verdict {
	t.Helper()
	live := rules.Judge(on(q, machine))
	if remote := rules.Judge(on(q, overWire(t, host.Survey(*q.Command, machine)))); !reflect.DeepEqual(live, remote) {
		t.Fatalf("%q:\n  live %+v\nremote %+v", q.Command.Display(), live, remote)
	}
	return live
}

func (w *world) judge(text string) exchange.Verdict {
	w.t.Helper()
	q := w.query
	q.Command = new(*q.Command)
	q.Command.Text = text
	return judgeBothWays(w.t, w.rules(), q, w.host)
}

func (w *world) want(outcome exchange.Outcome, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if v := w.judge(text); v.Outcome != outcome {
			w.t.Errorf("%q: got %v (%s), want %v", text, v.Outcome, v.Reason, outcome)
		}
	}
}

// blames checks a verdict's outcome, the text that it points at, and words in its reason.
func (w *world) blames(text string, outcome exchange.Outcome, token, words string) {
	w.t.Helper()
	v := w.judge(text)
	if v.Outcome != outcome || v.Span == nil || text[v.Span.Start:v.Span.End] != token || !strings.Contains(v.Reason, words) {
		w.t.Errorf("%q: got %v at %v (%s), want %v at %q (%s)", text, v.Outcome, v.Span, v.Reason, outcome, token, words)
	}
}

// remember stores an offer's grants as the gateway would.
func (w *world) remember(offer approval.Offer, change func(*approval.Grant)) (ids []approval.GrantID) {
	w.t.Helper()
	for _, g := range offer.Grants {
		w.stored++
		g.ID, g.Agent = approval.GrantID(fmt.Sprint("g", w.stored)), "coder"
		if change != nil {
			change(&g)
		}
		must(w.t, w.query.Grants.Add(overWire(w.t, g)))
		ids = append(ids, g.ID)
	}
	return ids
}

func (w *world) offer(text string, scope approval.Scope) approval.Offer {
	w.t.Helper()
	v := w.judge(text)
	offer, ok := (&approval.Record{Offers: v.Offers}).Offer(scope)
	if !ok {
		w.t.Fatalf("%q: no offer of scope %q in %+v", text, scope, v)
	}
	return offer
}
