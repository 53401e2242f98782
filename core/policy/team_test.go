package policy

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/setting"
)

func TestRestrictingRulesSeeTheSubcommandBehindOptions(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("git npm sudo", `"denylist":[{"pattern":"git","argPattern":"^commit( |$)"},{"pattern":"npm","argPattern":"^publish"}]`))
	w.team = []TeamRule{{Name: "push", Command: regexp.MustCompile(`^git push\b`), Strict: true}}
	w.want(exchange.Deny, "git --no-pager commit", "git -C . -c a=b commit -m x", "git --git-dir .git commit", "npm --silent publish", "sudo git -p commit")
	w.want(exchange.Allow, "git log --grep commit", "git -C . log --grep push", "git log $REF", "git -C . add *.go", "npm run publish")
	w.want(exchange.Ask, "git -C . $ACTION", "git --no-pager com{m,}it")
	for _, text := range []string{
		"git push", "git -C . push", "git -c a=b --no-pager push -f", `A=1 timeout 5 ` + w.bin + `/git 'push'`,
		"sh -c 'while id; do ls $(sudo git -C x push); done'", "git -C . $ACTION", "git pu{s,}h", "$GIT push",
	} {
		if v := w.judge(text); v.Outcome != exchange.Ask || !v.TeamRule || !slices.Equal(v.Rules, []string{"push"}) || v.Offers != nil {
			t.Errorf("%q: got %+v", text, v)
		}
	}
}

func TestATeamRuleHoldsWhenTheShellFillsInTheSubcommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"security":"full"}`)
	for _, rule := range []string{`^git (push|tag)\b`, `^(npm publish|git push)`, `git\s+push`} {
		w.team = []TeamRule{{Name: "push", Command: regexp.MustCompile(rule), Strict: true}}
		w.want(exchange.Ask, "git $ACTION", "for a in fetch push; do git -C . $a; done")
		w.want(exchange.Allow, "git log $REF", "ls $DIR")
	}
}

func TestRestrictingRulesSeeWhatAnotherProgramIsToldToRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"security":"full","denylist":[{"pattern":"rm"},{"pattern":"pip","argPattern":"^install"}]}`)
	w.team = []TeamRule{{Name: "push", Command: regexp.MustCompile(`^git push\b`), Strict: true}}
	for _, form := range []string{
		"uv run %s", "npm exec -- %s", "dotenv -- timeout 5 %s", "git submodule foreach %s", "git rebase -x 'make && %s' main", "git rebase --exec='%s'",
		"tmux new -d '%s'", "sudo poetry run direnv exec . %s", "bash <<EOF\ncd $DIR\n%s\nEOF",
		"npx -c '%s'", "npm exec --call='%s'", "npm exec -c '%s'", "pnpm exec -c %s", "npx %s -c x",
		"echo %s | sh", `printf 'cd a\n%s\n' | tee log | sudo bash -s`, `printf '%%s\n' ls '%s' | sh`, "cat <<'EOF' | env bash\n%s\nEOF",
	} {
		w.want(exchange.Deny, fmt.Sprintf(form, "rm a"), fmt.Sprintf(form, "python3 -mpip -q install a"))
		w.want(exchange.Allow, fmt.Sprintf(form, "echo rm git push"))
		if v := w.judge(fmt.Sprintf(form, "git -C . push")); !v.TeamRule {
			t.Errorf("%q: got %+v", form, v)
		}
	}
	w.want(exchange.Allow, "prettier -- $FILES", `prettier -- "$(ls a b)"`, "git clean -x rm", "echo rm a | sh tidy.sh", "echo rm a; cat b | sh", "npx jest -c rm")
	w.want(exchange.Ask, strings.Repeat("uv run ", 100)+"rm a")
}

func TestTeamRulesMatchByAgentKindFolderAndName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("ls git"))
	w.write("../prod/.git/HEAD", "")
	w.team = []TeamRule{
		{Name: "others", Agents: []approval.AgentID{"ci"}, Strict: true},
		{Name: "prod", Dirs: []setting.Glob{"~/prod"}, Command: regexp.MustCompile("^git")},
		{Name: "edits", Kind: approval.Plugin, Command: regexp.MustCompile("^Read$")},
		{Name: "slow", Agents: []approval.AgentID{"coder"}},
	}
	for text, want := range map[string]string{
		"ls": "slow", "git status": "slow", "cd ../prod && git status": "prod slow", "git -C ../prod status": "prod slow",
	} {
		if v := w.judge(text); strings.Join(v.Rules, " ") != want || v.TeamRule != (want != "slow") || (v.Outcome == exchange.Ask) != v.TeamRule {
			t.Errorf("%q: got %+v", text, v)
		}
	}
	if v := w.tool("Read read a"); v.Outcome != exchange.Ask || !slices.Equal(v.Rules, []string{"edits", "slow"}) {
		t.Errorf("got %+v", v)
	}
	if got := w.rules().TeamRules(approval.Exec, w.project); !slices.Equal(got, []string{"slow"}) {
		t.Errorf("got %q", got)
	}
}

func TestARuleOnAFolderHoldsForCallsFromAnotherProject(t *testing.T) {
	t.Parallel()
	for _, way := range []exchange.Way{exchange.Strict, exchange.Follow, exchange.Inside} {
		w := newWorld(t, `{"security":"full"}`)
		w.query.Way = way
		w.git(w.home, "init -q srv/prod")
		w.git(w.home+"/srv/prod", "commit -q --allow-empty -m a")
		w.git(w.home+"/srv/prod", "worktree add -q ../../copy")
		w.write("../srv/prod/a.conf", "1")
		w.link("live", "../srv/prod")
		w.team = []TeamRule{{Name: "prod", Dirs: []setting.Glob{"~/srv/prod", "**/infra"}, Strict: true}}
		for want, texts := range map[bool][]string{
			true: {
				"touch ../srv/prod/a", "echo x > ~/srv/prod/new/a", "sed -i s/a/b/ live/a.conf", "cp a live", "rm ../*/*/a.conf", "D=~/srv/prod; tee $D/a", "rm -r ../srv", "touch ../copy/a",
				"make --directory=../srv/prod", "make --directory=$HOME/srv/prod", "npm --prefix live ci", "python3 ../srv/prod/a.py", "OUT=../srv/prod make", "sudo tee infra/a", "mkdir infra",
			},
			false: {"touch a ../srv/production/a", "ls ../srv", "git checkout infra", "grep infra a", "echo $X"},
		} {
			for _, text := range texts {
				if v := w.judge(text); v.TeamRule != want {
					t.Errorf("way %q, %q: got %+v", way, text, v)
				}
			}
		}
		for call, want := range map[string]bool{
			"Write write ~/srv/prod/a": true, "Edit write a live/a.conf": true, "Edit write ../copy/a": true, "Edit write infra/a.tf": true, "Move other ../srv": true,
			"Edit write a": false, "Grep read ../srv": false,
		} {
			if v := w.tool(call); v.TeamRule != want || want && v.Outcome != exchange.Ask {
				t.Errorf("way %q, %s: got %+v", way, call, v)
			}
		}
		w.team[0].Strict = false
		for text, want := range map[string]int{"make; touch live/a": 0, "make -C live": 0, "cd live; make": 0} {
			if v := w.judge(text); len(v.Rules) != want {
				t.Errorf("a rule that does not restrict, way %q, %q: got %q", way, text, v.Rules)
			}
		}
	}
}

func TestADirectRequestIsJudgedByItsTextAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("ls", `"askFallback":"full"`, `"denylist":[{"pattern":"rm"}]`))
	w.team = []TeamRule{{Name: "push", Command: regexp.MustCompile(`^git push`)}}
	for text, want := range map[string]exchange.Verdict{
		"ls": {Outcome: exchange.Ask, Fallback: exchange.Allow, Always: true}, "sudo rm x": {Outcome: exchange.Deny},
		"git -C . push": {Outcome: exchange.Ask}, "bot approve x": {Outcome: exchange.Ask, Always: true},
	} {
		v := w.rules().Judge(Query{Direct: true, Command: &exchange.Command{Text: text, Cwd: "/"}})
		if v.Outcome != want.Outcome || v.Fallback != want.Fallback || v.Always != want.Always || v.Binding != nil || v.Offers != nil {
			t.Errorf("%q: got %+v", text, v)
		}
	}
	q := Query{Direct: true, Call: &exchange.ToolCall{Name: "deploy"}, Digest: "v1", Asker: w.query.Asker}
	w.remember(w.rules().Judge(q).Offers[0], nil)
	for digest, want := range map[string]exchange.Outcome{"v1": exchange.Allow, "v2": exchange.Ask, "": exchange.Ask} {
		q.Digest = digest
		if v := w.rules().Judge(q); v.Outcome != want {
			t.Errorf("%q: got %+v", digest, v)
		}
	}
	w.wantTools(exchange.Ask, "deploy other")
}

func TestFactsOfAnotherVersionAllowNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"security":"full","askFallback":"full","denylist":[{"pattern":"rm"}]}`)
	for _, version := range []int{0, 1000} {
		judge := func(q Query, facts exchange.Facts) exchange.Verdict {
			facts.Machine.FactsVersion = version
			return w.rules().Judge(on(q, facts))
		}
		ls, rm := exchange.Command{Text: "ls", Cwd: w.project}, exchange.Command{Text: "rm x", Cwd: w.project}
		search := exchange.ToolCall{Name: "Grep", Class: exchange.ToolRead, Cwd: w.project}
		for _, v := range []exchange.Verdict{judge(Query{Command: &ls}, host.Survey(ls, w.host)), judge(Query{Call: &search}, host.SurveyTool(search, w.host))} {
			if v.Outcome != exchange.Ask || v.Fallback != exchange.Deny || v.Offers != nil || !strings.Contains(v.Why, "upgrade") {
				t.Errorf("version %d: got %+v", version, v)
			}
		}
		if v := judge(Query{Command: &rm}, host.Survey(rm, w.host)); v.Outcome != exchange.Deny {
			t.Errorf("version %d: got %+v", version, v)
		}
	}
}

func TestAnEntryOrGrantForALinkEndsWhenTheLinkIsRepointed(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"config", "glob", "exact", "program"} {
		w := newWorld(t, `{}`)
		for _, name := range []string{"v1/tool", "v1/run", "v2/tool"} {
			w.write(name, "\x7fELF\x02\x01\x01")
		}
		w.link("tool", "v1/tool")
		others := []string{w.bin + "/rm", "v2/tool"}
		switch how {
		case "config":
			w.exec.Allowlist = []setting.Entry{{Pattern: setting.Glob(w.project + "/tool")}}
			w.write("config", "")
			w.links = host.Links([]string{w.project + "/tool"}, w.project+"/config")
		case "glob":
			w.exec.Allowlist, others = []setting.Entry{{Pattern: "~/project/t*"}}, []string{w.bin + "/rm", "v1/run"}
		default:
			w.remember(w.offer("./tool x", approval.Scope(how)), nil)
		}
		w.want(exchange.Allow, "./tool x")
		for _, target := range others {
			must(t, os.Remove(w.project+"/tool"))
			w.link("tool", target)
			w.want(exchange.Ask, "./tool x")
		}
	}
}
