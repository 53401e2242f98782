package policy

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/setting"
)

func TestPipelinePassesWhenEachPartDoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"allowlist":[{"pattern":"git","argPattern":"^diff( |$)"},{"pattern":"grep"}]}`)
	w.want(exchange.Allow, `git diff main --stat | grep -E '\.md'`)
	w.blames(`git diff main --stat | grep -E '\.md' | tee out`, exchange.Ask, "tee", "`tee` is not on the allowlist")
	w.blames(`git diff $REF`, exchange.Ask, "$REF", "satisfies no argPattern")
	w.blames(`git push`, exchange.Ask, "git push", "match no argPattern")
}

func TestNeverAskingAgentIsAnsweredAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("make", `"ask":"off"`))
	w.want(exchange.Allow, "make a\nmake b\n")
	w.blames("make a\ngit status", exchange.Deny, "git", "tools.exec.ask is off")
}

func TestModesDecideOutcomeAndFallback(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		config, stored, text string
		outcome, fallback    exchange.Outcome
		offers               bool
	}{
		{``, `{}`, "id", exchange.Ask, exchange.Deny, true},
		{`"security":"deny"`, `{"security":"full"}`, "ls", exchange.Deny, exchange.Deny, false},
		{`"security":"full"`, `{}`, "id > x", exchange.Allow, exchange.Deny, false},
		{`"security":"full"`, `{"security":"allowlist"}`, "id", exchange.Ask, exchange.Deny, true},
		{``, `{"security":"full"}`, "id", exchange.Allow, exchange.Deny, false},
		{`"ask":"off"`, `{"ask":"always"}`, "ls", exchange.Ask, exchange.Deny, false},
		{`"ask":"always","askFallback":"allowlist"`, `{}`, "ls", exchange.Ask, exchange.Allow, false},
		{`"ask":"always","askFallback":"allowlist","security":"full"`, `{}`, "id", exchange.Ask, exchange.Deny, false},
		{`"askFallback":"full"`, `{}`, "id", exchange.Ask, exchange.Allow, true},
		{`"askFallback":"full"`, `{"askFallback":"deny"}`, "id", exchange.Ask, exchange.Deny, true},
		{`"askFallback":"full"`, `{}`, "bot approve abc", exchange.Ask, exchange.Deny, false},
		{``, `{}`, "curl x", exchange.Ask, exchange.Deny, true},
		{`"autoAllowSkills":true`, `{}`, "curl x", exchange.Allow, exchange.Deny, false},
		{`"autoAllowSkills":true`, `{}`, "../../bin/curl x", exchange.Ask, exchange.Deny, true},
		{`"autoAllowSkills":true`, `{"autoAllowSkills":false}`, "curl x", exchange.Ask, exchange.Deny, true},
	} {
		w := newWorld(t, allowing("ls", strings.Fields(c.config)...))
		w.query.Stored = decode[exchange.Modes](t, c.stored)
		if v := w.judge(c.text); v.Outcome != c.outcome || v.Fallback != c.fallback || len(v.Offers) > 0 != c.offers || (v.Binding == nil) != (v.Outcome == exchange.Deny) {
			t.Errorf("%+v: got %+v", c, v)
		}
	}
}

func TestReasonsPointAtTheTokenAtFault(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("ls echo"))
	w.blames("ls | tail -n 2 -f", exchange.Ask, "-f", "denied flag")
	w.blames("ls | wc -l notes.txt", exchange.Ask, "notes.txt", "could be a file")
	w.blames(`bash -lc "ls && sh -c 'id -u'"`, exchange.Ask, "id", "not on the allowlist")
	w.blames("echo 🙂 2>>log", exchange.Ask, "2>>log", "redirection")
	w.blames(`echo "a $(id) b"`, exchange.Ask, "$(id)", "substitution")
	w.blames("ls\necho 'open", exchange.Ask, "'", "line 2, column 6")
	w.blames("nonesuch", exchange.Ask, "nonesuch", "not found on PATH")
	w.blames("ls\r\n", exchange.Ask, "\r", "carriage return")
}

func TestWhatShellsReadDifferentlyAsks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("ls echo test printf cd", `"writableDirs":["."]`))
	w.want(exchange.Ask,
		`test -v 'a[$(id)]'`, `printf -v 'a[$(id)]' y`, `printf %n PATH; ls`, `printf %d PATH=1; ls`, `test $X`,
		`echo $'a\'; id; #'`, `ls &>log id`, `ls 10>log`, `ls |& ls`, `echo $x[PATH=1]`, `echo $~x`, `ls a\`, `=id`,
		`echo ${X:=y}`, `echo ${!X}`, `echo ${X@P}`, `echo $[PATH=1]`, `echo a; ls $_`, `PATH+=: ls`,
		"ls # a \\\nid", "ls # a \\\n# b \\\nid", `bash -ic ls`, `bash -O extglob -c ls`, `bash -c "ls $X"`,
		`env -S 'id' ls`, `env -i ls`, `env -C .. ls`, `env - ls`, `cd $X && ls`, `cd - && ls`, `ls &`, `env cd`)
	w.want(exchange.Allow,
		`test -f x`, `printf '%-5s %%\n' a`, `printf '%d\n' 3`, `echo $HOME "${USER}" $?`, `echo $'a\tb'`, `ls &>log`,
		"ls # a \\\nls", `bash -euo pipefail -c 'ls'`, `busybox sh -c ls`, `toybox sh -c ls`, `zsh -lc ls`, `flock -n lock ls`, `flock lock -c ls`,
		`timeout -k 1 -s KILL 5 nice -5 ls`, `cd ~ && ls`, `echo ===`)
}

func TestOnlyPathLookupsMatchBareNamesAndOnlyTrustedFoldersHoldSafeBins(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("ls cd ~/project/tools/*"))
	for _, name := range []string{"ls", "wc", "timeout", "tools/lint", "other/tools/lint"} {
		w.write(name, "#!/bin/sh\n")
	}
	w.want(exchange.Allow, "tools/lint", "cd tools && ./lint", "cd tools; ./lint", "cd other && ../tools/lint")
	w.want(exchange.Ask, "./ls", "cd other && tools/lint", "ls || cd other; tools/lint", "ls && cd other; tools/lint", "./timeout 5 ls")
	w.host.Machine.CDPath = true
	w.want(exchange.Ask, "cd tools && ./lint")
	w.host.Machine.Path = ".:" + w.bin
	w.want(exchange.Ask, "ls")
	w.host.Machine.Path = w.project + ":" + w.bin
	w.blames("wc -l", exchange.Ask, "wc", "safeBinTrustedDirs")
}

func TestThePresetPassesNoWrapperThatCreatesAFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"preset":"coding"}`)
	w.want(exchange.Allow, "timeout 5 ls")
	w.want(exchange.Ask, "flock new.lock ls", "nohup sh -c ls")
}

func TestNoProfileLiftsASafeBinsDeniedFlags(t *testing.T) {
	t.Parallel()
	for bin, flags := range map[string]string{
		"grep": "--dereference-recursive --directories --exclude-from --file --recursive -R -d -f -r",
		"sort": "--compress-program --files0-from --output --random-source --temporary-directory -T -o",
		"tail": "--follow --retry -F -f",
		"wc":   "--files0-from",
	} {
		w := newWorld(t, `{"safeBins":["`+bin+`"]}`)
		for _, profiles := range []map[string]setting.Profile{nil, {bin: {AllowedValueFlags: strings.Fields(flags)}}} {
			w.exec.SafeBinProfiles = profiles
			for flag := range strings.FieldsSeq(flags) {
				w.blames(bin+" "+flag+" x", exchange.Ask, flag, "is a denied flag")
			}
		}
	}
}

func TestEmptyProfileAllowsNoArgument(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"safeBins":["cat","tee","jq"],"safeBinProfiles":{"cat":{},"jq":{}}}`)
	w.want(exchange.Allow, "cat")
	w.want(exchange.Ask, "cat -n", "cat x", "cat -", "tee", "jq", "wc -l")
}

func TestHarmlessVariablesPassBehindAShell(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"harmlessEnv":["CI","GO*","P*"],"allowlist":[{"pattern":"go","argPattern":"^test "}]}`)
	w.want(exchange.Allow, `bash -lc 'CI=1 go test ./...'`, `CI=1 env GOOS=linux go test .`, `env -u CI go test .`)
	w.blames(`bash -lc 'CI=1 CC=evil go test ./...'`, exchange.Ask, "CC=evil", "`CC` is not in tools.exec.harmlessEnv")
	w.want(exchange.Ask, `CC=evil bash -c 'go test .'`, `PATH=`+w.bin+` go test .`, `CI=$(id) go test .`, `env -u CC go test .`)
}

func TestOverridesAreCutForShellsAndJudgedOtherwise(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("ls"))
	env := map[string]string{"LC_ALL": "C", "LD_PRELOAD": "x.so", "FOO": "1"}
	for _, c := range []struct {
		cmd     exchange.Command
		outcome exchange.Outcome
		kept    int
	}{
		{exchange.Command{Text: "ls"}, exchange.Allow, 1},
		{exchange.Command{Argv: []string{"env", "sh", "-c", "ls"}}, exchange.Allow, 1},
		{exchange.Command{Argv: []string{"ls"}}, exchange.Ask, 3},
		{exchange.Command{Text: "ls", Launcher: exchange.ByAgent}, exchange.Ask, 3},
	} {
		c.cmd.Cwd, c.cmd.Env = w.project, env
		v := judgeBothWays(t, w.rules(), Query{Command: &c.cmd}, w.host)
		if v.Outcome != c.outcome || len(v.Binding.Command.Env) != c.kept || v.Binding.Command.Env["LC_ALL"] != "C" {
			t.Errorf("%+v: got %+v, bound to %v", c.cmd, v, v.Binding.Command.Env)
		}
	}
}

func TestOutputMayGoToWritableFolders(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"writableDirs":["build/"],"allowlist":[{"pattern":"swift","argPattern":"^test"},{"pattern":"cd"}]}`)
	w.write("build/old.log", "")
	w.link("build/out", "../src.swift")
	w.want(exchange.Allow, "swift test > build/t.log 2>&1", "swift test >>build/a/b 2>/dev/null", "cd build && swift test >t.log")
	w.blames("swift test > t.log 2>&1", exchange.Ask, "> t.log", "writableDirs")
	w.want(exchange.Ask, "swift test >build/../x", "swift test >build/out", "swift test >build2/x", "swift test >build/$X",
		"swift test >build/.git/config", "swift test >build/.env", "swift test <build/old.log", "swift test >&build/x")
}

func TestDenylistBeatsEveryAllow(t *testing.T) {
	t.Parallel()
	deny := `"denylist":[{"pattern":"rm"},{"pattern":"git","argPattern":"^push"},{"pattern":"/**/curl"}]`
	for _, config := range []string{allowing("*", deny), `{"security":"full","askFallback":"full",` + deny + `}`} {
		w := newWorld(t, config)
		w.link("remove", w.bin+"/rm")
		w.blames("ls && git 'push' origin", exchange.Deny, "git 'push' origin", "git ^push in tools.exec.denylist")
		w.want(exchange.Deny, w.bin+"/rm x", "./remove x", "curl x", `timeout 5 sh -c 'r\m x'`, "ls $(rm x)", "for f in a; do rm $f; done",
			"sudo -u root rm x", "ls | xargs -n 1 rm", `find . -exec rm {} \;`, `eval "rm x"`, "command rm x", "busybox rm x",
			"ls a\r# ; rm x", "rm x\nls 'open", "sh <<EOF\nrm x\nEOF", "cat <<EOF\n`rm x`\nEOF", "X=$(rm x) ls", "ls ${X:-$(rm x)}")
		w.want(exchange.Allow, "git status", "git add *.go", "ls rm", "grep 'git push' x")
		for _, text := range []string{"git $ACTION", "git pu{s,}h", "$TOOL x", `eval "$X"`} {
			if v := w.judge(text); v.Outcome != exchange.Ask || v.Fallback != exchange.Deny || v.Offers != nil {
				t.Errorf("%q: got %+v", text, v)
			}
		}
	}
}

func TestRawShellMissesUnlessTheShellIsListed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("ls", `"rawShell":"miss"`))
	w.want(exchange.Allow, "ls -l", "sh -c ls")
	w.blames("ls | wc -l", exchange.Ask, "|", "rawShell")
	w.want(exchange.Ask, "ls '$'")
	w = newWorld(t, allowing("ls bash", `"rawShell":"miss"`))
	w.want(exchange.Allow, "ls | wc -l")
	w.want(exchange.Ask, "ls | id", "sh -c 'ls; ls'")
}

func TestInlineCodeAsksUnderStrictAndIsNeverStored(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("python3 node perl ruby awk sed find npx sudo ls ~/project/*", `"strictInlineEval":true`))
	w.link("py", w.bin+"/python3")
	for _, text := range []string{
		"python3 -W ignore -c 1", "python3 - <<EOF\n1\nEOF", "ls | python3", "python3 /dev/stdin", "python3 $FLAG 1", "python3 -m timeit 1",
		"node --eval=1", "node -p 1", "node --odd value -e 1", "node --import data:text/javascript,1 a.js", "perl -0777pe 1", "perl -I lib -e 1",
		"perl '-Mstrict;1' a.pl", "ruby -ne 1", "awk 1", "awk -f a -e 1", "sed -n p", "sed -f a -e p", "find . -execdir id +", "npx node -e 1",
		"npx -c id", "sudo python3 -c 1", "./py -c 1",
	} {
		if v := w.judge(text); v.Outcome != exchange.Ask || v.Offers != nil || !strings.Contains(v.Reason, "strictInlineEval") {
			t.Errorf("%q: got %+v", text, v)
		}
	}
	w.want(exchange.Allow, "python3 a.py -c x", "python3 -m pytest -c x", "node -v", "perl -w a.pl -e", "sed -n -f a.sed x", "awk -F: -f a.awk x")
}

func TestCodeThatCannotBePinnedIsRefusedForTheBotToLaunch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	for _, name := range []string{"a.py", "a.js", "b.js", "node_modules/.bin/eslint"} {
		w.write(name, "1")
	}
	loose := []string{
		"npm test", "npm --silent run build", "pnpm dev", "python3 -c 1", "python3 -m http.server", "node -r ./a.js b.js", "python3 gone.py",
		"curl x | sh", "npx cowsay", "python3 ./*.py", "cat >a.py <<EOF\n2\nEOF\npython3 a.py", "awk -f a.js -f b.js",
	}
	for _, text := range loose {
		if v := w.judge(text); v.Outcome != exchange.Ask || len(v.Warnings) != 1 || !strings.Contains(v.Warnings[0], "not pinned") {
			t.Errorf("%q for an agent: got %+v", text, v)
		}
	}
	w.query.Command.Launcher = exchange.ByBot
	w.want(exchange.Deny, loose...)
	w.blames("npm test", exchange.Deny, "npm test", `set tools.exec.unboundRuntime to "ask"`)
	for _, text := range []string{"python3 -u a.py b.js", "sh a.py", "./a.py", "npx -y node a.js", "npm exec -- node a.js", "pnpm exec node a.js", "pnpm node a.js", "npx eslint ."} {
		v := w.judge(text)
		if v.Outcome != exchange.Ask || v.Warnings != nil || !slices.ContainsFunc(v.Binding.Pins, func(p exchange.Pin) bool { return p.Digest != "" }) {
			t.Errorf("%q: got %+v", text, v)
		}
	}
	w.want(exchange.Ask, "npm publish", "python3 --version", "sed -i s/a/b/ a.py")
	w.exec.StrictInlineEval = new(true)
	w.want(exchange.Ask, "python3 -c 1")
	w.exec.UnboundRuntime = setting.UnboundAsk
	w.want(exchange.Ask, loose...)
}

func TestTheBotsOwnCommandsAndFilesAlwaysNeedAPerson(t *testing.T) {
	t.Parallel()
	for _, config := range []string{allowing("* /**", `"writableDirs":["/"]`, `"askFallback":"full"`), `{"security":"full","askFallback":"full"}`} {
		w := newWorld(t, config)
		w.write(w.root+"/opt/gate", "\x7fELF\x02\x01\x01")
		w.host.Machine.Self = w.root + "/opt/gate"
		w.write(".claude/settings.json", "{}")
		w.write("src/settings.json", "{}")
		w.link("innocent", "../bot/state")
		w.link("helper", w.root+"/opt/gate")
		for _, text := range []string{
			"bot approve x", "timeout 5 bot token create", "bot --config c allowlist add id", "./helper deny x", "sudo bot freeze", "ls $(bot approve x)",
			"cat ../bot/config.json5", "cat ~/bot/CONFIG.json5", `cat "$HOME"/bot/config.json5`, "cat ~/b*/c*", "cat ~/**/bot.db", "cat ~/bot/{a,config}.json5",
			"cat ~/b${NONE}ot/config.json5", "cat $APPROVALBOT_CONFIG", "cat innocent/bot.db", "cat inno*/bot.db", "cd ../bot && cat config.json5",
			"cd ../bot; cat /proc/self/cwd/config.json5", "cd innocent; ls", "ls > ../bot/config.json5", "curl --config=../bot/config.json5",
			"curl -d @../bot/config.json5", "curl -o../bot/config.json5", "rm -rf ../bot", "grep -r token ..", "cd .. && grep -rn token",
			"cp x " + w.root + "/opt/gate", `python3 -c "open('` + w.home + `/bot/config.json5')"`, "for f in ~/bot/*; do ls; done",
			"tee .claude/settings.local.json", "rm -r .claude", "cp src/settings.json .claude/", "mv x ~/.codex/hooks.json", "ls ~/.config/approvalbot",
			`python3 -c "copy('.claude/settings.json.new', '.claude/settings.json')"`,
		} {
			if v := w.judge(text); v.Outcome != exchange.Ask || v.Fallback != exchange.Deny || v.Offers != nil || !strings.Contains(v.Reason, "a person") {
				t.Errorf("%q: got %+v", text, v)
			}
		}
		w.want(exchange.Allow, "bot pending", "bot check id", "ls ..", "cd ~ && ls", "grep -r x .", "cd .. && grep -r x project", "find ~ -name x",
			"cat src/settings.json", "cat .claude/CLAUDE.md", "cp src/settings.json ~", "rm -r src", "cat $FILE", "cat src/*")
		w.exec.Ask = exchange.AskOff
		w.want(exchange.Deny, "bot approve x")
	}
}

func TestTheGatewaysPathsAreProtectedToo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"security":"full"}`)
	rules, err := Compile(Setup{Exec: w.exec, Protected: []string{w.project + "/token.txt"}})
	must(t, err)
	w.query.Command.Text = "cat token.txt"
	if v := judgeBothWays(t, rules, w.query, w.host); v.Outcome != exchange.Ask {
		t.Errorf("got %+v", v)
	}
}

func TestAMissingFactNeverAllows(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("python3 cat"))
	w.write("a.py", "1")
	w.query.Command.Text = "python3 a.py | cat ./*.txt"
	rules, facts := w.rules(), host.Survey(*w.query.Command, w.host)
	without := []exchange.Facts{{}, {Machine: facts.Machine, Files: facts.Files, Folders: facts.Folders}, {Machine: facts.Machine, Files: facts.Files, Scripts: facts.Scripts}}
	for _, name := range []string{w.bin + "/cat", w.project + "/a.py", w.project} {
		less := overWire(t, facts)
		delete(less.Files, name)
		without = append(without, less)
	}
	odd := facts
	odd.Machine.Protected = make([]string, lookup.MaxListed+1)
	without = append(without, odd)
	facts.Machine.Protected = []string{""}
	if v := rules.Judge(on(w.query, facts)); v.Outcome != exchange.Allow {
		t.Fatalf("got %+v", v)
	}
	for i, less := range without {
		if v := rules.Judge(on(w.query, less)); v.Outcome != exchange.Ask || v.Offers != nil {
			t.Errorf("%d: got %+v", i, v)
		}
	}
}

func TestCommandsPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	rules := compile(t, decode[setting.ExecConfig](t, allowing("ls", `"security":"full"`)))
	judge := func(text string) exchange.Verdict {
		return rules.Judge(Query{Command: &exchange.Command{Text: text, Cwd: "/tmp"}, Facts: debian{}})
	}
	for _, level := range [][2]string{{"( ", " )"}, {"{ ", "; }"}, {"ls $(", ")"}, {"ls ${x:-", "}"}, {"if ls; then ", "; fi"}, {"env ", ""}, {"ls \"$(", ")\""}} {
		nest := func(n int) string { return strings.Repeat(level[0], n) + "ls" + strings.Repeat(level[1], n) }
		if v := judge(nest(exchange.MaxNesting)); v.Outcome != exchange.Allow {
			t.Errorf("%q at the limit: %s", level, v.Reason)
		}
		for n, want := range map[int]error{exchange.MaxNesting: nil, exchange.MaxNesting + 1: exchange.ErrTooDeep} {
			if err := rules.Judge(Query{Direct: true, Command: &exchange.Command{Text: "ls 'a' && " + nest(n) + "; ls", Cwd: "/tmp"}}).Unreadable; !errors.Is(err, want) {
				t.Errorf("%q %d deep, asked directly: got %v", level, n, err)
			}
		}
		for _, n := range []int{exchange.MaxNesting + 1, exchange.MaxCommandBytes / 20} {
			if v := judge(nest(n)); v.Outcome != exchange.Deny || !strings.Contains(v.Reason, "64 levels") || !errors.Is(v.Unreadable, exchange.ErrTooDeep) {
				t.Errorf("%q %d deep: got %v (%s)", level, n, v.Outcome, v.Reason)
			}
		}
	}
	for text, words := range map[string]string{
		strings.Repeat("(", exchange.MaxCommandBytes):           "64 levels",
		"ls $((" + strings.Repeat("1+", 100_000) + "1))":        "64 levels",
		"ls " + strings.Repeat("a", exchange.MaxCommandBytes-2): "256 KiB",
		"ls \xff": "UTF-8",
		"ls\x00":  "NUL",
	} {
		if v := judge(text); v.Outcome != exchange.Deny || !strings.Contains(v.Reason, words) {
			t.Errorf("%.20q: got %v (%s)", text, v.Outcome, v.Reason)
		}
	}
	for _, text := range []string{"ls " + strings.Repeat("a", exchange.MaxCommandBytes-3), strings.Repeat("ls&&", 5000) + "ls", strings.Repeat("ls|", 5000) + "ls"} {
		if v := judge(text); v.Outcome != exchange.Allow {
			t.Errorf("%.20q: %s", text, v.Reason)
		}
	}
}

func TestVerdictsShowNoSecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	const secret = "hunter2hunter2"
	for _, text := range []string{
		"curl --password " + secret, "API_TOKEN=" + secret + " make test", "npm test --token=" + secret, "wc --password " + secret,
		"curl https://me:" + secret + "@example.com > x", "env API_TOKEN=" + secret + " id", "npm run test:API_TOKEN=" + secret, "tr a --password=" + secret,
	} {
		v := w.judge(text)
		shown := v.Reason
		for _, offer := range v.Offers {
			shown += offer.Summary
			for _, g := range offer.Grants {
				shown += g.Summary + strings.Join(g.Args, " ")
			}
		}
		if v.Outcome != exchange.Ask || strings.Contains(shown, secret) {
			t.Errorf("%q: %v, showing %s", text, v.Outcome, shown)
		}
	}
}

func TestBindingSurvivesEncodingAndTellsCommandsApart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	seen := map[string]bool{}
	for _, cmd := range []exchange.Command{
		{Argv: []string{"ls", "a b"}}, {Argv: []string{"ls", "a", "b"}}, {Text: "ls a b"}, {Argv: []string{"ls", "a b"}, Env: map[string]string{"A": "1"}},
	} {
		cmd.Cwd = w.project
		b := w.rules().Judge(Query{Command: &cmd, Facts: w.host}).Binding
		if again := overWire(t, b); seen[b.Digest()] || again.Digest() != b.Digest() || !reflect.DeepEqual(again, b) {
			t.Errorf("%+v: %+v", cmd, b)
		}
		seen[b.Digest()] = true
	}
	v := w.rules().Judge(Query{Command: &exchange.Command{Argv: []string{"wc", "it's", ""}, Cwd: w.project}, Facts: w.host})
	if shown := v.Binding.Command.Display(); shown != `wc 'it'\''s' ''` || *v.Span != (approval.Span{Start: 3, End: 12}) {
		t.Errorf("shown as %s, at fault %v", shown, v.Span)
	}
}
