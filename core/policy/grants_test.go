package policy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/setting"
)

func TestAlwaysCoversTheExactCallByDefault(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("cd"))
	w.write("sub/run.py", "1")
	offer := w.offer("timeout 5 touch 'a b'", "")
	if g := offer.Grants[0]; g.Pattern != w.bin+"/touch" || g.Args != nil || offer.Summary != "exactly `touch 'a b'` here" {
		t.Errorf("got %+v", offer)
	}
	w.remember(offer, nil)
	w.want(exchange.Allow, `touch a\ b`, `sh -c 'touch "a b"'`)
	w.want(exchange.Ask, "touch a b", "touch 'a b' c", "cd sub && touch 'a b'", "A=1 touch 'a b'", "touch 'a b' > x")

	for _, text := range []string{"python3 sub/run.py", "sub/run.py"} {
		w.remember(w.offer(text, ""), nil)
		w.want(exchange.Allow, text)
	}
	w.exec.Allowlist = []setting.Entry{{Pattern: "{cp,cat}"}}
	w.want(exchange.Allow, "cat x | python3 sub/run.py")
	w.want(exchange.Ask, "cp evil sub/run.py && python3 sub/run.py", "cp evil sub/run.py; sub/run.py")
	w.write("sub/run.py", "2")
	w.want(exchange.Ask, "python3 sub/run.py", "sub/run.py")
}

func TestAlwaysIsNotOfferedWhereNothingCanBeStored(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	w.write("timeout", "")
	for _, text := range []string{
		"id > x", "id $(id)", "rm *", "sudo id", "env -i id", "env", "busybox id", "./timeout 5 id", "PATH=/ id", "nonesuch", "id | sh", "python3 gone.py",
	} {
		if v := w.judge(text); v.Outcome != exchange.Ask || v.Offers != nil {
			t.Errorf("%q: got %+v", text, v)
		}
	}
}

func TestProgramScopeStoresThePathAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"allowAlwaysScope":"program"}`)
	w.write("a.sh", "1")
	w.remember(w.offer("bash a.sh && nice touch *.go", ""), nil)
	w.want(exchange.Allow, "bash a.sh")
	w.query.Command.Cwd = w.root
	w.want(exchange.Allow, "touch anything")
	w.want(exchange.Ask, "nice id", "bash "+w.project+"/a.sh")
}

func TestPrefixGrantCoversVariantsForAWhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"offerGrant":"30m"}`)
	w.write("sub/x", "")
	suggested := w.judge("npm test -- a").Suggested
	offer := w.offer("npm test -- a", suggested.Scope)
	if offer.Summary != "`npm test …` here" || suggested.For != approval.Duration(30*time.Minute) {
		t.Fatalf("got %+v for %v", offer, suggested.For)
	}
	start := w.query.Now
	timed := func(g *approval.Grant) { g.ExpiresAt = start.Add(30 * time.Minute) }
	ids := w.remember(offer, timed)
	w.query.Now = start.Add(10 * time.Minute)
	if v := w.judge("npm test -- b*"); v.Outcome != exchange.Allow || !slices.Equal(v.Grants, ids) {
		t.Errorf("got %+v", v)
	}
	w.want(exchange.Ask, "npm publish", "npm tests", "npm test*", "npm", "NODE_OPTIONS=x npm test")
	for cwd, want := range map[string]exchange.Outcome{w.project + "/sub": exchange.Allow, w.home: exchange.Ask} {
		w.query.Command.Cwd = cwd
		w.want(want, "npm test")
	}
	w.query.Command.Cwd = w.project

	other := w.remember(w.offer("go test ./...", approval.Prefix), timed)
	w.want(exchange.Allow, "go test .")
	w.query.Grants.Remove(other[0])
	w.want(exchange.Ask, "go test .")

	w.query.Now = start.Add(31 * time.Minute)
	w.want(exchange.Ask, "npm test -- a")
}

func TestPrefixIsOfferedOnlyForRoutineJobs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"offerGrant":"1h"}`)
	w.write("test", "")
	for want, texts := range map[bool][]string{
		true:  {"npm run test:unit", "python3 -m pytest -x", "pytest a", "make build", "git commit -m x", "cd . && go vet ./..."},
		false: {"rm test", "sudo make test", "bash test", "git push", "python3 test", "npm publish", "npm run deploy", "git -c a=b status"},
	} {
		for _, text := range texts {
			if v := w.judge(text); (v.Suggested != nil) != want {
				t.Errorf("%q: got %+v", text, v)
			}
		}
	}
	w.exec.OfferGrant = nil
	if v := w.judge("make build"); v.Suggested != nil {
		t.Errorf("suggested %+v with no offerGrant", v.Suggested)
	}
}

func TestSessionGrantForAnInterpreterOutlivesEdits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"strictInlineEval":true}`)
	w.query.Session = "task"
	w.write("first.py", "0")
	w.remember(w.offer("python3 first.py", approval.Program), func(g *approval.Grant) { g.Session = "task" })
	for i := range 12 {
		name := fmt.Sprint("script", i%3, ".py")
		w.write(name, fmt.Sprint(i))
		w.want(exchange.Allow, "python3 "+name)
	}
	w.want(exchange.Ask, "python3 -c 1")
	w.query.Command.Cwd = w.home
	w.want(exchange.Ask, "python3 project/first.py")
	w.query.Command.Cwd = w.project
	for _, w.query.Session = range []approval.SessionKey{"other", ""} {
		w.want(exchange.Ask, "python3 first.py")
	}
}

func TestStoredEntriesBelongToTheirAgent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	for i, g := range []approval.Grant{
		{Agent: "coder", Pattern: "l?"}, {Agent: "*", Pattern: w.bin + "/git", ArgPattern: "^status$"}, {Agent: "other", Pattern: "id"},
	} {
		g.ID, g.Scope = approval.GrantID(fmt.Sprint(i)), approval.Pattern
		must(t, w.query.Grants.Add(g))
	}
	w.want(exchange.Allow, "ls && git status")
	w.want(exchange.Ask, "id", "git status -s")
	w.team = []TeamRule{{Name: "two", Strict: true}}
	if v := w.judge("ls"); v.Outcome != exchange.Ask || v.Offers != nil {
		t.Errorf("under a strict team rule: got %+v", v)
	}
	w.team, w.exec.Ask = nil, exchange.AskAlways
	w.want(exchange.Ask, "ls")
}

func TestWhatAnOfferStoresMatchesItsCommand(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	w := newWorld(t, `{"harmlessEnv":["CI"]}`)
	w.write("sub/a.py", "1")
	w.write("a.py", "2")
	offered := 0
	for range 300 {
		var text string
		for n := 1 + random.IntN(3); n > 0; n-- {
			part := pick("", "", "CI=1 ", "A='b c' ") + pick("", "", "nice ", "env B=1 ") +
				pick("cd sub", "cd ..", "npm test", "python3 a.py", "./a.py", "echo", "touch", "wc -l", "pytest", "git add") +
				pick("", "", " x", ` "a b"`, ` \*`, " ~/x", " *", ` ""`)
			if random.IntN(5) == 0 {
				part = "sh -c " + exchange.Quote(part, false)
			}
			text += part
			if n > 1 {
				text += pick(" && ", "; ", " | ", " || ", "\n")
			}
		}
		w.exec.AllowAlwaysScope = setting.AlwaysScope(pick("exact", "program"))
		w.query.Grants = &Grants{}
		for _, offer := range w.judge(text).Offers {
			offered++
			ids := w.remember(offer, nil)
			w.want(exchange.Allow, text)
			for _, id := range ids {
				w.query.Grants.Remove(id)
			}
			w.want(exchange.Ask, text)
		}
	}
	if offered < 200 {
		t.Errorf("only %d offers were tried", offered)
	}
}

func TestGrantsChangeWhileCommandsAreJudged(t *testing.T) {
	t.Parallel()
	rules, grants := compile(t, setting.ExecConfig{}), &Grants{}
	var group sync.WaitGroup
	for _, name := range []string{"id", "ls", "git", "make"} {
		group.Go(func() {
			q := Query{Command: &exchange.Command{Text: name, Cwd: "/tmp"}, Asker: Asker{Grants: grants}}
			for range 200 {
				err := grants.Add(approval.Grant{ID: approval.GrantID(name), Agent: "*", Scope: approval.Pattern, Pattern: name})
				with := rules.Judge(on(q, debian{})).Outcome
				grants.Remove(approval.GrantID(name))
				if without := rules.Judge(on(q, debian{})).Outcome; err != nil || with != exchange.Allow || without != exchange.Ask {
					t.Errorf("%s: %v, then %v, then %v", name, err, with, without)
				}
			}
		})
	}
	group.Wait()
	if left := grants.shelves[0]; len(left.values)+len(left.lengths)+len(grants.byID) > 0 {
		t.Errorf("removed grants left %+v", left)
	}
}

func TestBadGrantsAreExplained(t *testing.T) {
	t.Parallel()
	for words, g := range map[string]approval.Grant{
		"scope":              {Pattern: "ls"},
		"empty":              {Scope: approval.Pattern},
		"valid glob":         {Scope: approval.Pattern, Pattern: "[a"},
		"space":              {Scope: approval.Pattern, Pattern: "git status"},
		"relative":           {Scope: approval.Pattern, Pattern: "./run"},
		"regular expression": {Scope: approval.Pattern, Pattern: "ls", ArgPattern: "(?=a)"},
		"absolute path":      {Scope: approval.Program, Pattern: "ls"},
		"folder":             {Scope: approval.Program, Pattern: "/bin/ls", Dir: "src"},
		"digest":             {Scope: approval.Exact, Pattern: "/bin/ls"},
		"argPattern":         {Scope: approval.Program, Pattern: "/bin/ls", ArgPattern: "^-l$"},
	} {
		if err := ValidateGrant(g); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%+v: got %v, want %q", g, err, words)
		}
	}
}
