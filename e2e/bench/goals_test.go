//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"net/http/httptrace"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
	"approvalbot/internal/pgtest"
)

// Each benchmark here measures a goal that has no counterpart in OpenClaw, and adds rows
// to one table. They choose their own sizes, so run them with -benchtime 1x.

var scale = flag.Float64("scale", 1, "shrinks or grows every benchmark's size")

func scaled(n int) int { return max(1, int(float64(n)**scale)) }

var goalRows []string

func TestMain(m *testing.M) {
	bottest.Main(m)
	if len(goalRows) > 0 {
		fmt.Printf("\n| Measure | Baseline | approvalbot | Ratio | Goal | Holds |\n|---|--:|--:|--:|--:|---|\n%s", strings.Join(goalRows, ""))
	}
}

func reportRatio(title, unit string, baseline, ours float64, goal string, holds func(ratio float64) bool) {
	ratio := ours / baseline
	goalRows = append(goalRows, fmt.Sprintf("| %s | %s | %s | %s | %s | %s |\n",
		title, cell(baseline, unit), cell(ours, unit), cell(ratio, "×"), goal, yesNo(holds(ratio))))
}

func reportAtMost(title, unit string, ours, goal float64) {
	goalRows = append(goalRows, fmt.Sprintf("| %s | | %s | | %g%s | %s |\n", title, cell(ours, unit), goal, unit, yesNo(ours <= goal)))
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// startOnDisk starts a gateway in the temporary folder, which must be where a sync reaches a disk.
func startOnDisk(b *testing.B, members string) *bottest.Gateway {
	if _, err := scratch(b.TempDir()); err != nil {
		b.Fatalf("%v, which here means $TMPDIR", err)
	}
	return bottest.Start(b, "limits: {maxPendingPerAgent: 1000000},"+members)
}

// BenchmarkHookCall times whole processes in turn: an empty Go program, and a hook call that policy allows and logs.
func BenchmarkHookCall(b *testing.B) {
	g := startOnDisk(b, `tools: {exec: {preset: "coding"}}`)
	g.Write("empty.go", "package main\n\nfunc main() {}\n")
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w", "-o", g.Path("empty"), g.Path("empty.go"))
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	must(b, build.Run())
	event := fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls -l | head -5"}}`, g.Work)
	run := func(cmd *exec.Cmd, want string) float64 {
		cmd.Stdin = strings.NewReader(event)
		began := time.Now()
		out, err := cmd.Output()
		took := time.Since(began)
		if err != nil || !strings.Contains(string(out), want) {
			b.Fatalf("%v: %v: %s", cmd.Args, err, out)
		}
		return millis(took)
	}
	var empty, hook []float64
	for range scaled(500) {
		empty = append(empty, run(exec.Command(g.Path("empty")), ""))
		hook = append(hook, run(g.Command("hook", "claude"), `"allow"`))
	}
	reportRatio("An allowed hook call, against an empty Go program", " ms", percentile(empty, 50), percentile(hook, 50),
		"4× or less", func(ratio float64) bool { return ratio <= 4 })
}

// BenchmarkPostgres has a gateway on each store take turns at cycles.
func BenchmarkPostgres(b *testing.B) {
	gateways := []*bottest.Gateway{startOnDisk(b, ""), startOnDisk(b, fmt.Sprintf("store: {url: %q}", pgtest.New(b).Database()))}
	rates := make([][]float64, len(gateways))
	for turn := range scaled(5) * len(gateways) {
		i := turn % len(gateways)
		address, err := url.Parse(gateways[i].URL)
		must(b, err)
		port, err := strconv.Atoi(address.Port())
		must(b, err)
		ctx, cancel := context.WithCancel(b.Context())
		rate, err := cycleRate(ctx, port, manyClients, 2*time.Second)
		cancel()
		must(b, err)
		rates[i] = append(rates[i], rate)
	}
	reportRatio("Cycles with 32 clients on PostgreSQL, against SQLite", perSecond, percentile(rates[0], 50), percentile(rates[1], 50),
		"0.8× or more", func(ratio float64) bool { return ratio >= 0.8 })
}

// askAll makes n requests of one agent, and returns their ids.
func askAll(b *testing.B, g *bottest.Gateway, agent approval.AgentID, n int) []approval.ID {
	ids := make([]approval.ID, n)
	var clients errgroup.Group
	clients.SetLimit(manyClients)
	for i := range ids {
		clients.Go(func() error {
			ticket, err := g.Admin.Ask(b.Context(), wire.Ask{Subject: approval.Subject{Kind: approval.Exec, Agent: agent, Command: fmt.Sprint(agent, "-job ", i)}})
			if err == nil {
				ids[i] = ticket.Approval.ID
			}
			return err
		})
	}
	must(b, clients.Wait())
	return ids
}

// BenchmarkWaitingConnection divides the growth in resident memory by the long polls that caused it.
func BenchmarkWaitingConnection(b *testing.B) {
	g := startOnDisk(b, "")
	g.Attach()
	ids := askAll(b, g, "main", scaled(10_000))
	before, err := usageOf(g.Process.Cmd.Process.Pid)
	must(b, err)
	waiters, ctx := errgroup.WithContext(b.Context())
	for i, id := range ids {
		sent := make(chan struct{})
		markSent := sync.OnceFunc(func() { close(sent) })
		trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { markSent() }}
		waiters.Go(func() error {
			defer markSent()
			record, err := g.Admin.Get(httptrace.WithClientTrace(ctx, trace), id, patience)
			if err == nil && record.Status != approval.Denied {
				err = fmt.Errorf("a waiter got %s", record.Status)
			}
			return err
		})
		<-sent
		// A call of its own lets the gateway catch up, so that this measures waiting and not a backlog.
		if i%manyClients == 0 || i == len(ids)-1 {
			_, err := g.Admin.Get(ctx, id, 0)
			must(b, err)
		}
	}
	after, err := usageOf(g.Process.Cmd.Process.Pid)
	must(b, err)
	for _, id := range ids {
		_, err := g.Admin.Decide(ctx, id, wire.Answer{Decision: approval.Deny})
		must(b, err)
	}
	must(b, waiters.Wait())
	reportAtMost(fmt.Sprintf("Memory for each of %d waiting connections", len(ids)), " KiB", float64(after.resident-before.resident)/1024/float64(len(ids)), 20)
}

// BenchmarkFlood times what a person waits for while one agent's requests fill a Telegram chat that takes a message a second.
func BenchmarkFlood(b *testing.B) {
	const queued, goal = 1000, 3
	tg := telegramtest.New(b)
	tg.LimitChats(chat.Rate{Every: time.Second, Burst: 1})
	person := tg.User(0)
	g := startOnDisk(b, "channels: {telegram: "+tg.Config(person)+"}")
	tg.AwaitListener(b)
	askAll(b, g, "runaway", queued)
	timeUntil := func(what string, cause func(), shown func(adaptertest.Message) bool) adaptertest.Message {
		began := time.Now()
		cause()
		m := tg.Await(b, shown)
		reportAtMost(fmt.Sprintf("With %d requests queued for a chat: %s", queued, what), " s", time.Since(began).Seconds(), goal)
		return m
	}
	card := timeUntil("another agent's card", func() { askAll(b, g, "deployer", 1) },
		func(m adaptertest.Message) bool { return strings.Contains(m.Text, "deployer-job") })
	timeUntil("a closing edit", func() { tg.Press(person, card, approval.Deny.Label()) },
		func(m adaptertest.Message) bool { return m.ID == card.ID && len(m.Buttons) == 0 })
	timeUntil("a reply", func() { tg.Type(person, card.To, "/whoami") },
		func(m adaptertest.Message) bool { return strings.Contains(m.Text, "Your id") })
}
