//go:build realservice && linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

// phone is the approver's Telegram.
type phone struct {
	*telegramtest.Fake
	t *testing.T
}

func boxWithPhone(t *testing.T, config string) (*box, phone) {
	g, tg := bottest.StartTelegram(t, config)
	return newBox(t, g), phone{tg, t}
}

// card waits for the card that holds the first text, which must hold the others too.
func (p phone) card(texts ...string) adaptertest.Message {
	p.t.Helper()
	card := promptFor(p.t, p.Fake, texts[0])
	for _, text := range texts {
		if !strings.Contains(card.Text, text) {
			p.t.Fatalf("no %q on the card:\n%s", text, card.Text)
		}
	}
	return card
}

func (p phone) press(label string, texts ...string) adaptertest.Message {
	p.t.Helper()
	card := p.card(texts...)
	p.Press(p.User(0), card, label)
	return card
}

func (b *box) requests() []*approval.Record {
	page, err := b.Admin.List(b.t.Context(), wire.Query{})
	b.must(err)
	return page.Items
}

func TestSandboxLeaving(t *testing.T) {
	t.Parallel()
	b, p := boxWithPhone(t, `tools: {exec: {allowlist: [{pattern: "touch"}, {pattern: "cat"}], denylist: [{pattern: "shred"}]}},`)
	b.Write("../private", "from outside\n")
	b.Env = append(b.Env, "DEPLOY_TOKEN=the user's")
	s := b.shell(b.sandboxed(commandLoop))

	s.send(`bot run --shell 'cat ~/private; echo "$DEPLOY_TOKEN" >&2; exit 3' | tr a-z A-Z; echo "ended ${PIPESTATUS[0]}"`)
	p.press("Allow once", "cat ~/private")
	s.expect("FROM OUTSIDE", "the user's", "ended 3", "variables and /tmp")

	s.send("bot run -- touch ../listed")
	p.press("Deny", "touch ../listed") // the allowlist does not count
	s.expect("status=77")
	s.run("bot run -- shred ../private", "status=77")
	s.run("cd /tmp && bot run -- touch x", "not shared with the outside", "status=64")

	s.send("bot run -- touch ../granted")
	if card := p.press("Allow always", "touch ../granted"); strings.Contains(card.Text, "changed inside") {
		t.Errorf("it warns of nothing:\n%s", card.Text)
	}
	s.expect("status=0")
	s.run("bot run -- touch ../granted", "status=0")

	s.send("echo hidden words | bot run -- cat -n")
	p.press("Allow once", "cat -n", "runs outside the sandbox", "input from the sandbox")
	s.expect("1\thidden words")

	s.send("ln -s ~/private notes; bot run -- cat notes")
	p.press("Deny", "cat notes", "notes leads to ~/private")
	s.expect("status=77")

	s.send("bot run -- touch ../interrupted & until [ -e go ]; do sleep 0.02; done; kill $!; wait")
	card := p.card("touch ../interrupted")
	b.Write("go", "")
	awaitEdit(t, p.Fake, card, "ithdrawn")
	s.expect("interrupted")
	if b.Exists("../listed") || b.Exists("../interrupted") || !b.Exists("../granted") || len(b.requests()) != 6 {
		t.Errorf("the requests: %v", b.requests())
	}

	word := rand.Text()
	s.send("bot run --shell 'touch started; sh -c \"sleep 999; : " + word + "\" & wait'")
	p.press("Allow once", word)
	b.outside("until [ -e started ]; do sleep 0.02; done")
	s.Kill()
	awaitNoProcess(t, word)
}

// A pager reads its keys from the terminal that it writes to, and can start a shell.
func TestSandboxGivesNoTerminalToACommandThatLeaves(t *testing.T) {
	t.Parallel()
	b, p := boxWithPhone(t, "")
	b.Write("leave.sh", `bot run --shell 'for fd in 0 1 2; do test -t $fd; echo "$fd:$?"; echo and >&2; done'`)
	run := b.inside(`python3 -c 'import pty; pty.spawn(["sh", "leave.sh"])'`)
	p.press("Allow once", "test -t")
	run.Expect(0, "0:1\r\nand\r\n1:1\r\nand\r\n2:1\r\nand\r\n")
}

func TestSandboxWarnsOfCodeThatWasChangedInside(t *testing.T) {
	t.Parallel()
	b, p := boxWithPhone(t, "")
	b.Write("Makefile", "one two three four:\n\ttouch ../$@\n")
	b.outside("git init -q --bare ../origin.git && git remote add origin ../origin.git")
	s := b.shell(b.sandboxed(commandLoop))

	s.send("bot run -- make one")
	if card := p.press("Allow once", "make one"); strings.Contains(card.Text, "changed") || strings.Contains(fmt.Sprint(card.Buttons), "always") {
		t.Errorf("%+v", card)
	}
	s.expect("status=0")

	s.send("bot run -- make two & until [ -e .git/go ]; do sleep 0.02; done; echo >> Makefile; touch .git/done; wait $!")
	card := p.card("make two")
	b.outside("touch .git/go; until [ -e .git/done ]; do sleep 0.02; done")
	p.Press(p.User(0), card, "Allow once")
	s.expect("while the request waited", "status=77")

	s.send("bot run -- git push -q origin main")
	if card := p.press("Allow once", "git push -q"); strings.Contains(card.Text, "changed") {
		t.Errorf("a push with no hooks runs no code of the project's:\n%s", card.Text)
	}
	s.expect("status=0")
	s.Kill()

	b.Write(".git/hooks/pre-push", "#!/bin/sh\nmake four")
	s = b.shell(b.sandboxed(commandLoop))
	for _, command := range []string{"make three", "git push origin HEAD"} {
		s.send("bot run -- " + command)
		p.press("Deny", command, "changed inside the sandbox: Makefile")
		s.expect("status=77")
	}
	if !b.Exists("../one") || b.Exists("../two") {
		t.Error("the wrong commands ran")
	}
}

func TestSandboxCanAskButNotDecide(t *testing.T) {
	t.Parallel()
	b, p := boxWithPhone(t, `tools: {exec: {denylist: [{pattern: "shred"}]}}, approvals: {rules: [{name: "deploys", match: {command: "^make deploy"}, quorum: 1, barRequester: true}]},`)
	b.Env = append(b.Env, "APPROVALBOT_OPERATOR_TOKEN="+bottest.AdminToken)
	b.Bot("ask", "--title", "Somebody else's")
	p.card("Somebody else's")
	theirs := b.requests()[0].ID

	b.Write(".gitignore", "data\n")
	b.Write("data/only-copy", "")
	s := b.shell(b.sandboxed(commandLoop))
	s.run("bot check 'rm -rf README.md /tmp/x'", "allow:")
	s.run("bot check 'rm -rf data'", "ask:")
	s.run("bot check 'make test && python3 -c 1'", "allow:")
	s.run("bot check 'git push origin main'", "ask:")
	s.run("bot check 'make deploy'", "ask:")
	s.run("bot check 'shred x'", "deny:")
	b.Bot("check", "make test").Expect(0, "ask:")

	call := func(method, path, body string) string {
		return fmt.Sprintf(`curl -s -w ' %%{http_code}' -X %s -H 'Authorization: Bearer %s' -d '%s' "$APPROVALBOT_URL/v1/%s"`, method, bottest.AdminToken, body, path)
	}
	for _, refused := range [][2]string{
		{"POST", "approvals/" + string(theirs) + "/decision"}, {"GET", "approvals"}, {"GET", "events"}, {"POST", "grants"}, {"PUT", "policy"},
		{"DELETE", "freeze"}, {"POST", "questions/x/reply"}, {"DELETE", "sessions/x/stop"}, {"GET", "followups"},
	} {
		s.run(call(refused[0], refused[1], `{"decision":"allow-once"}`), " 403")
	}
	s.run(call("GET", "approvals/"+string(theirs), ""), " 404")
	s.run(call("POST", "approvals/"+string(theirs)+"/cancel", "{}"), " 404")
	s.run(call("POST", "tools", `{"title":"Read a file","call":{"name":"network","class":"connect","address":"a.test:443","cwd":"/"}}`), " 403")

	s.run(call("POST", "approvals", `{"kind":"exec","command":"claimed","agentId":"trusted","allowedDecisions":["allow-always","deny"]}`), " 200")
	if mine := b.requests()[0]; mine.Agent == "trusted" || strings.Contains(fmt.Sprint(p.card("claimed").Buttons), "always") {
		t.Errorf("the inside had its way: %+v", mine)
	}
	s.send("bot ask --title 'Shall I?'")
	p.press("Allow once", "Shall I?")
	s.expect("status=0")

	b.Operator("freeze").Expect(0)
	s.run("bot check ls", "deny:")
	s.run("bot run -- true", "status=77")
	b.Process.Kill()
	s.run("bot run -- true", "unreachable", "status=69")
}

func TestSandboxWithdrawsItsCardsAsItEnds(t *testing.T) {
	t.Parallel()
	b, p := boxWithPhone(t, "")
	run := b.inside("bot ask --title 'Still there?' & bot run -- touch left & until [ -e go ]; do sleep 0.02; done")
	cards := []adaptertest.Message{p.card("Still there?"), p.card("touch left")}
	b.Write("go", "")
	run.Expect(0)
	for _, card := range cards {
		awaitEdit(t, p.Fake, card, "ithdrawn")
	}
}

func TestSandboxLeavesNothingOpenAfterAKill(t *testing.T) {
	t.Parallel()
	b, p := boxWithPhone(t, "")
	run := b.inside("echo > inside.mk; bot ask --title 'Still there?' & bot run -- touch left & wait")
	run.Stderr.Await(t, `(?s); id .*; id `)
	cards := []adaptertest.Message{p.card("Still there?"), p.card("touch left")}
	run.Kill()
	for _, card := range cards {
		awaitEdit(t, p.Fake, card, "ithdrawn")
	}

	// A file's time comes from a clock that lags by up to a tick.
	b.outside("t=$(date +%s%N); until echo all: > Makefile; [ $(date -r Makefile +%s%N) -gt $t ]; do :; done")
	later := b.inside("bot run -- make")
	if card := p.press("Deny", "changed inside the sandbox: inside.mk"); strings.Contains(card.Text, "Makefile") {
		t.Errorf("the user's own edit is put down to the sandbox:\n%s", card.Text)
	}
	later.Expect(77)
}

// The names and addresses here exist only in the test's own network namespace and hosts file.
func TestSandboxNetwork(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		b, p := boxWithPhone(t, "")
		b.outside("ip route add local 203.0.113.0/24 dev lo && ip route add local 10.1.2.0/24 dev lo")
		listener, err := net.Listen("tcp", ":0")
		b.must(err)
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "served", r.Host) })}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		port := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
		b.Write("../hosts", "127.0.0.1 localhost\n203.0.113.7 once.test late.test always.test denied.test a.listed.test\n10.1.2.3 intranet.test wiki.test\n")
		b.Write("../resolv.conf", "nameserver 127.0.0.1\n")
		b.Write("../client.json5", `{sandbox: {allowHosts: ["*.listed.test", "wiki.test", "127.0.0.1:`+port+`"]}}`)
		b.Env = append(b.Env, "P="+port)
		start := func() *shell {
			return b.shell(b.command("/usr/bin/unshare", "-m", "sh", "-c", `mount --bind ~/hosts /etc/hosts && mount --bind ~/resolv.conf /etc/resolv.conf &&
				exec bot sandbox --config ~/client.json5 -- bash -c "$0"`, commandLoop))
		}
		s := start()

		s.run("curl -s a.listed.test:$P wiki.test:$P; curl -s 127.0.0.1:$P", "served a.listed.test", "served wiki.test", "served 127.0.0.1")
		s.run("curl -sp intranet.test:$P", "local or private", "sandbox.allowHosts", "status=56")
		s.run("curl -s --noproxy '*' 203.0.113.7:$P", "status=7")

		s.send("for i in 1 2 3 4 5; do curl -sp once.test:$P 2>> told & done; until [ $(grep -c asking told) = 5 ]; do sleep 0.02; done; touch held; wait")
		card := p.card("once.test:"+port, "curl -sp")
		b.outside("until [ -e held ]; do sleep 0.02; done")
		p.Press(p.User(0), card, "Allow once")
		if output := s.expect(); strings.Count(output, "served once.test") != 5 {
			t.Errorf("not every connection was served:\n%s", output)
		}
		s.run("curl -s once.test:$P", "served")

		s.run("curl -s late.test:$P 2> late & until [ -s late ]; do sleep 0.02; done; kill $!; cat late", "the answer will still count")
		p.press("Allow once", "late.test")
		s.run("curl -s late.test:$P", "served")

		s.send("curl -sp denied.test:$P")
		p.press("Deny", "denied.test")
		s.expect("refused a connection to denied.test", "Denied", "status=56")

		s.send("curl -s always.test:$P")
		p.press("Allow always", "always.test")
		s.expect("served")
		if len(b.requests()) != 4 {
			t.Errorf("the requests: %v", b.requests())
		}
		s.Kill()

		// The grant holds in the project's other worktrees, and a connection after a turn's end does not close that turn.
		b.outside("git worktree add -q ../second")
		b.Work = b.Path("../second")
		s = start()
		s.run(`curl -sf -d '{"kind":"turn","text":"Done"}' $APPROVALBOT_URL/v1/questions`, "status=0")
		s.run("curl -s always.test:$P", "served")
		open, err := b.Admin.Questions(t.Context(), wire.QuestionQuery{Open: true})
		b.must(err)
		if len(open.Items) != 1 {
			t.Errorf("the open questions: %v", open.Items)
		}
		grants, err := b.Admin.Grants(t.Context())
		b.must(err)
		_, err = b.Admin.RevokeGrant(t.Context(), grants[0].ID)
		b.must(err)
		for _, host := range []string{"always.test", "once.test"} {
			s.run("rm -f late; curl -s "+host+":$P 2> late & until [ -s late ]; do sleep 0.02; done; cat late", "asking a person")
		}
		b.Operator("freeze").Expect(0)
		s.run("curl -s a.listed.test:$P", "frozen")
		if output := s.run("curl -s 127.0.0.1:$P"); strings.Contains(output, "served") {
			t.Errorf("a local port is open during a freeze:\n%s", output)
		}
	})
}

// The namespace has only loopback, and a name that is refused is never looked up.
func TestSandboxAsksAboutAnAgentsOwnHostOnceItFetchesAPage(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		b, p := boxWithPhone(t, "")
		b.Write("claude", "#!/bin/bash\n"+commandLoop)
		s := b.shell(b.command(bottest.Binary(t), "sandbox", "--", "./claude"))
		call := func(tool, input string) {
			s.run(fmt.Sprintf("bot hook claude --follow <<'EOF'\n%s\nEOF", hookEvent(b.Gateway, "PreToolUse", tool, input)), `"allow"`)
		}
		const connect = "exec -a claude curl -s http://github.com"

		call("Bash", `{"command":"ls"}`)
		s.run(connect, "not asked about")

		call("WebFetch", `{"url":"http://github.com"}`)
		s.send(connect)
		p.press("Deny", "github.com:80")
		s.expect("Denied")
	})
}

func TestSandboxIsOfferedByInitWhereItWorks(t *testing.T) {
	t.Parallel()
	realtest.Program(t, "bwrap")
	for path, offered := range map[string]bool{"/usr/bin:/bin": true, "/none": false} {
		g, tg := freshMachine(t), telegramtest.New(t)
		g.Env = append(g.Env, "PATH="+path)
		setup := initTelegram(g, tg, "--yes")
		tg.Type(tg.User(0), chat.Address{}, setup.Stdout.Await(t, codeLine)[1])
		if r := setup.Expect(0); strings.Contains(r.Stdout, "bot sandbox -- claude") != offered {
			t.Errorf("with PATH=%s:\n%s", path, r.Stdout)
		}
	}
}

func TestSandboxCannotLiftItsOwnStop(t *testing.T) {
	t.Parallel()
	b := newBox(t, bottest.Start(t, ""))
	s := b.shell(b.sandboxed(commandLoop))
	tell := func(event wire.Happening) {
		s.run(`curl -sf -d '{"event":"`+string(event)+`","sessionKey":"another","agentId":"other","unverified":false}' $APPROVALBOT_URL/v1/sessions/events`, "status=0")
	}
	tell(wire.Prompted)
	page, err := b.Admin.Sessions(t.Context(), wire.Paging{})
	b.must(err)
	id := page.Items[0].ID
	_, err = b.Admin.StopSession(t.Context(), id)
	b.must(err)

	for _, event := range []wire.Happening{wire.Prompted, wire.Continued, wire.AnsweredAtDesk, wire.Idle, wire.Closed, wire.Started, wire.Prompted} {
		tell(event)
		s.run("bot check --session another --agent other ls", "deny:", "was stopped")
	}
	s.run("bot run --session another -- true", "was stopped", "status=77")
	s.Stderr.Await(t, "bot sessions resume "+string(id))

	b.Operator("sessions", "resume", string(id)).Expect(0)
	s.run("bot check ls", "allow:")
}
