package route_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/core/config/configtest"
	_ "approvalbot/internal/seeded"
)

var now = time.Date(2027, 1, 2, 14, 0, 0, 0, time.UTC)

type fataler interface{ Fatal(...any) }

func load(t fataler, text string) *config.Config {
	cfg, err := config.Parse("", []byte("{"+text+"}"), configtest.Env(nil))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// origin reads "channel[:account] to [thread]".
func origin(text string) *approval.Origin {
	if text == "" {
		return nil
	}
	words := append(strings.Fields(text), "", "")
	channel, account, _ := strings.Cut(words[0], ":")
	return &approval.Origin{Channel: approval.Channel(channel), Account: approval.AccountID(account), To: approval.Word(words[1]), Thread: approval.Word(words[2])}
}

func request(kind approval.Kind, from string) *approval.Record {
	return &approval.Record{Subject: approval.Subject{Kind: kind, Command: "make", Session: "agent:main:cron(7)", Origin: origin(from)}}
}

func name(p chat.Place) string {
	account := strings.TrimSuffix(p.Account.String(), ":default")
	return strings.TrimSpace(fmt.Sprintf("%s %s%s %s", account, p.Address.User, p.Address.Room, p.Address.Thread))
}

func describe(plan route.Plan) string {
	var lines []string
	for _, p := range plan.Prompts {
		line := string(p.Style) + " " + name(p.Place)
		if !p.NotBefore.IsZero() {
			line += " +" + p.NotBefore.Sub(now).String()
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

func up(chat.Account) bool { return true }

func TestWhereAPromptGoes(t *testing.T) {
	strict := func(keys string) string {
		return "channels: {strict: {execApprovals: {approvers: ['a', 'b'], " + keys + "}}},"
	}
	forward := func(keys string) string { return "approvals: {exec: {enabled: true, " + keys + "}}," }
	const (
		dms   = "card strict a, card strict b"
		phone = "channels: {phone: {allowFrom: ['a']}},"
		toOps = "targets: [{channel: 'phone', to: '#ops'}],"
		work  = "channels: {work: {allowFrom: ['p'], execApprovals: {approvers: ['a'], enabled: false}}},"
	)
	for _, c := range []struct {
		name, config, from, want, note string
		plugin, down                   bool
	}{
		{name: "nothing set up", from: "strict #g", note: "not set up"},
		{name: "each approver by default", config: strict(""), want: dms},
		{name: "plugin requests too", config: strict("enabled: 'auto'"), plugin: true, want: dms},
		{name: "owners stand in", config: "commands: {ownerAllowFrom: ['strict:o', 'work:x']}, channels: {strict: {}}", want: "card strict o"},
		{name: "native turned off", config: strict("enabled: false"), note: "no native client"},
		{name: "true still needs approvers", config: "channels: {strict: {execApprovals: {enabled: true, approvers: ['*']}}}", note: "no exec approvers"},
		{name: "an unserved origin gets plain text", config: strict("enabled: false"), from: "strict #g 7", want: "plain strict #g 7"},
		{name: "a served origin waits for the cards", config: strict(""), from: "strict #g 7", want: dms + ", fallback strict #g 7"},
		{name: "plain text stays while native is down", config: strict(""), from: "strict #g", down: true, want: dms + ", plain strict #g"},
		{name: "target channel", config: strict("target: 'channel'"), from: "strict #g 7", want: "card strict #g 7"},
		{name: "target channel with no origin", config: strict("target: 'channel'"), note: "its own chats"},
		{name: "target both", config: strict("target: 'both'"), from: "strict #g", want: "card strict #g, " + dms},
		{name: "an approver's own chat gets one card, in its thread", config: strict(""), from: "strict A 9", down: true, want: "card strict a 9, card strict b"},
		{name: "native agent filter", config: strict("agentFilter: ['ci']"), from: "strict #g", want: "plain strict #g", note: "agentFilter"},
		{name: "no agent is main", config: strict("agentFilter: ['main']"), want: dms},
		{name: "session substring that is no regexp", config: strict("sessionFilter: ['cron(']"), want: dms},
		{name: "session regexp", config: strict("sessionFilter: ['^agent:.*:cron']"), want: dms},
		{name: "session mismatch", config: strict("sessionFilter: ['^cron']"), note: "sessionFilter"},
		{name: "reactions need forwarding", config: phone, from: "phone a", want: "plain phone a", note: "not enabled"},
		{name: "session mode is the default", config: phone + forward(toOps), from: "phone a", want: "card phone a"},
		{name: "targets mode", config: phone + forward(toOps+"mode: 'targets'"), from: "phone a", want: "card phone #ops, plain phone a"},
		{name: "both modes", config: phone + forward(toOps+"mode: 'both'"), from: "phone a", want: "card phone a, card phone #ops"},
		{name: "a target that is the origin", config: phone + forward(toOps+"mode: 'targets'"), from: "phone #ops", want: "card phone #ops"},
		{name: "the families are independent", config: phone + forward(toOps+"mode: 'both'"), plugin: true, note: "approvals.plugin"},
		{name: "forwarding filter", config: phone + forward(toOps+"mode: 'both', agentFilter: ['ci']"), note: "agentFilter"},
		{name: "no approvers, so no reactions", config: "channels: {phone: {}}," + forward(""), from: "phone a", want: "plain phone a"},
		{name: "a non-approver's chat gets no reactions", config: phone + forward(""), from: "phone z", want: "plain phone z"},
		{name: "no buttons on the platform", config: "channels: {text: {allowFrom: ['a']}}," + forward(""), from: "text a", want: "plain text a"},
		{name: "forwarded buttons with native off", config: strict("enabled: false") + forward(""), from: "strict #g", want: "card strict #g"},
		{name: "a target with no account", config: forward(toOps + "mode: 'targets'"), note: "targets[0]"},
		{name: "own chats only", config: "channels: {spaces: {allowFrom: ['a']}}", from: "spaces #s t", want: "card spaces #s t"},
		{name: "own chats only, from elsewhere", config: "channels: {spaces: {allowFrom: ['a']}, text: {}}", from: "text #s", want: "plain text #s"},
		{name: "plugin approvers of their own", config: work, plugin: true, from: "work #c", want: "card work p, fallback work #c"},
		{name: "plugin request from elsewhere", config: work, plugin: true, note: "its own chats"},
		{
			name: "plugin forwarding with exec approvals off", plugin: true, want: "card work #c",
			config: work + "approvals: {plugin: {enabled: true, mode: 'targets', targets: [{channel: 'work', to: '#c'}]}}",
		},
		{
			name: "accounts and threads, and two bots in one room", from: "phone #g 77",
			config: "channels: {phone: {allowFrom: ['a'], accounts: {default: {}, ops: {}}}}," +
				forward("mode: 'targets', targets: [{channel: 'phone', to: '#g', accountId: 'ops', threadId: 77}, {channel: 'phone', to: '#g'}]"),
			want: "card phone:ops #g 77, card phone #g, fallback phone #g 77",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			rec := request(approval.Exec, c.from)
			if c.plugin {
				rec.Kind = approval.Plugin
			}
			plan := route.Prompts(load(t, c.config), rec, func(chat.Account) bool { return !c.down })
			if got := describe(plan); got != c.want || !strings.Contains(fmt.Sprint(plan.Notes), c.note) {
				t.Errorf("got %q with notes %q\nwant %q with %q", got, plan.Notes, c.want, c.note)
			}
		})
	}
}

func TestARequestForDevicesStaysOutOfChat(t *testing.T) {
	cfg, rec := load(t, "channels: {strict: {execApprovals: {approvers: ['a']}}}"), request(approval.Exec, "strict a")
	rec.Devices = []approval.DeviceID{"phone"}
	if plan, who := route.Prompts(cfg, rec, up), route.Answerers(cfg, rec); len(plan.Prompts)+len(who) > 0 {
		t.Errorf("prompts %q, answerers %v", describe(plan), who)
	}
}

func TestNoChatGetsTwoPromptsAndTheOriginGetsOne(t *testing.T) {
	channels := []string{"strict", "work", "phone", "spaces", "text"}
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		users := func() string { return pick("[]", "['a']", "['a', 'b']") }
		var accounts, targets string
		for _, channel := range channels {
			accounts += fmt.Sprintf("%s: {allowFrom: %s, execApprovals: {enabled: %s, approvers: %s, target: %q}},",
				channel, users(), pick("true", "false"), users(), pick("dm", "channel", "both"))
			targets += fmt.Sprintf("{channel: %q, to: %q},", pick(channels...), pick("a", "b", "#g"))
		}
		cfg := load(t, fmt.Sprintf("channels: {%s}, approvals: {exec: {enabled: %s, mode: %q, targets: [%s]}}",
			accounts, pick("true", "false"), pick("session", "targets", "both"), targets))
		from := pick(channels...) + " " + pick("a", "z", "#g")
		rec, running := request(approval.Exec, from), rapid.Bool().Draw(t, "running")
		plan, seen := route.Prompts(cfg, rec, func(chat.Account) bool { return running }), map[string]bool{}
		for _, p := range plan.Prompts {
			if seen[name(p.Place)] {
				t.Fatalf("twice in %s", describe(plan))
			}
			seen[name(p.Place)] = true
			usable := slices.ContainsFunc(route.Answerers(cfg, rec), func(a route.Answerer) bool {
				return a.Channel == p.Place.Account.Channel && !a.TypedOnly && (!p.Place.Address.Direct() || a.User == p.Place.Address.User)
			})
			if p.Style == approval.Card && !usable {
				t.Fatalf("nobody can use the card in %s", name(p.Place))
			}
			if p.Style == approval.Fallback && len(plan.Prompts) == 1 {
				t.Fatal("a fallback waits for cards that do not exist")
			}
		}
		if !seen[from] {
			t.Fatalf("%s is not in %s", from, describe(plan))
		}
	})
}

func BenchmarkPrompts(b *testing.B) {
	for _, count := range []int{1, 100} {
		var approvers string
		for i := range count {
			approvers += fmt.Sprint(i, ",")
		}
		cfg := load(b, "channels: {strict: {execApprovals: {sessionFilter: ['^agent'], approvers: ["+approvers+"]}}}")
		rec := request(approval.Exec, "strict #g")
		b.Run(fmt.Sprint(count, " approvers"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				route.Prompts(cfg, rec, up)
			}
		})
	}
}
