package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

// installPrograms puts programs that print their arguments first on PATH.
func installPrograms(g *bottest.Gateway, names ...string) {
	for _, name := range names {
		g.Write(g.Home+"/bin/"+name, "#!/bin/sh\necho ran \"$@\"\n")
	}
	g.Env = append(g.Env, "PATH="+g.Home+"/bin:/usr/bin:/bin")
}

func TestAPipelineOfAllowedCommandsPassesAndOneMorePartIsPointedAt(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {exec: {allowlist: [{pattern: "git", argPattern: "^diff( |$)"}, {pattern: "grep"}]}}`)
	installPrograms(g, "git")
	desk := g.Attach()
	const pipeline = `git diff main.md --stat | grep -E '\.md'`
	g.Bot("run", "--shell", pipeline).Expect(0, "ran diff main.md --stat")

	run := g.Bot("run", "--shell", pipeline+" | tee out")
	request := desk.Next()
	if s := request.Span; s == nil || !strings.HasPrefix(request.Command[s.Start:s.End], "tee") || !strings.Contains(request.Why, "tee") {
		t.Errorf("the prompt says %q at %+v", request.Why, s)
	}
	settle(t, g, request.ID, no)
	run.Expect(77)
}

func TestAPrefixGrantCoversVariantsAsItsCardSaid(t *testing.T) {
	t.Parallel()
	g, telegram := bottest.StartTelegram(t, `tools: {exec: {preset: "coding"}}`)
	installPrograms(g, "npm")
	run := g.Bot("run", "--", "npm", "test", "--", "a")
	card := telegram.Await(t, func(m adaptertest.Message) bool { return len(m.Buttons) > 0 })
	label := ""
	for _, button := range card.Buttons {
		if strings.Contains(button.Label, "hour") {
			label = button.Label
		}
	}
	if label == "" || !strings.Contains(card.Text, "npm test …") {
		t.Fatalf("the card offers %v:\n%s", card.Buttons, card.Text)
	}
	telegram.Press(telegram.User(0), card, label)
	run.Expect(0)

	g.Bot("run", "--", "npm", "test", "--", "b").Expect(0, "ran test -- b")
	g.Bot("check", "npm publish").Expect(0, "ask:")
}

func TestATimedGrantPassesUntilItsTimeIsUp(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	grant := func(file string, lifetime time.Duration) {
		run := g.Bot("run", "--", "touch", file)
		settle(t, g, desk.Next().ID, wire.Answer{Decision: approval.AllowAlways, Grant: approval.GrantTerms{For: approval.Duration(lifetime)}})
		run.Expect(0)
	}
	grant("long", 30*time.Minute)
	grant("short", time.Second)
	// A request with the same lifetime, made later, expires after the grant has.
	g.Bot("ask", "--title", "clock", "--timeout", "1s").Expect(75)

	g.Bot("run", "--", "touch", "long").Expect(0)
	g.Bot("check", "touch long").Expect(0, "allow:", "stored grant g-")
	g.Bot("check", "touch short").Expect(0, "ask:")
	if list := g.Bot("grants", "list").Expect(0, "touch long", "until ").Stdout; strings.Contains(list, "touch short") {
		t.Errorf("an expired grant is listed:\n%s", list)
	}
}

func TestAProgramGrantForASessionCoversEditedScriptsInThatSessionOnly(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	installPrograms(g, "python3")
	desk := g.Attach()
	for i := range 12 {
		g.Write("task.py", fmt.Sprintf("print(%d)\n", i))
		run := g.Bot("run", "--session", "one", "--", "python3", "task.py")
		if i == 0 {
			settle(t, g, desk.Next().ID, wire.Answer{Decision: approval.AllowAlways, Grant: approval.GrantTerms{Scope: approval.Program, Session: true}})
		}
		run.Expect(0, "ran task.py")
	}
	run := g.Bot("run", "--session", "two", "--", "python3", "task.py")
	request := desk.Next()
	if request.Session != "two" {
		t.Errorf("session %q was asked again", request.Session)
	}
	settle(t, g, request.ID, no)
	run.Expect(77)
}

func TestASuggestedLineEndsThePromptsThatItCounted(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {exec: {unboundRuntime: "ask"}}`)
	installPrograms(g, "npm")
	desk := g.Attach()
	for command, answer := range map[string]wire.Answer{"npm test a": yes, "npm test b": yes, "npm test c": yes, "npm publish a": yes, "npm publish b": yes, "npm publish c": no} {
		run := g.Bot("run", "--shell", command)
		settle(t, g, desk.Next().ID, answer)
		run.Wait()
	}
	lines := strings.Split(strings.TrimSpace(g.Bot("allowlist", "suggest").Expect(0, "Prompts saved: 3").Stdout), "\n")
	if len(lines) != 2 {
		t.Fatalf("want one rule, got %q", lines)
	}
	g.Operator(strings.Fields(lines[1])[1:]...).Expect(0)
	g.Bot("check", "npm test d").Expect(0, "allow:")
	g.Bot("check", "npm publish d").Expect(0, "ask:")
	g.Bot("allowlist", "suggest").Expect(0, "No rule")
}
