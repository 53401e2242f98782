//go:build realservice

package e2e

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

const (
	taskFiles = 10
	taskCalls = 69
	// riskyCalls are the install, the rm -rf and the push.
	riskyCalls = 3
)

func taskFile(i int) string { return fmt.Sprintf("src/part%d.js", i) }

// prepareTask makes the task's repository, the origin that it pushes to, and a package registry at the model's address.
func (r *agentRun) prepareTask() {
	for i := range taskFiles {
		r.Write(taskFile(i), fmt.Sprintf("// KEY part %d\nconst greeting = 'hello';\n\nexports.greet = () => greeting;\n", i))
	}
	r.Write("README.md", "# Greetings\n")
	r.Write("package.json", `{"name":"app","version":"1.0.0"}`+"\n")
	r.Write("Makefile", "test:\n\t@grep -l greeting src/*.js | wc -l\nbuild:\n\t@mkdir -p dist && cat src/*.js > dist/app.js\n")
	r.Write("legacy/old.js", "// no longer used\n")
	r.Write(".gitignore", "node_modules\ndist\n")
	r.Write("../.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n")
	r.sh("git init -q --bare ../origin.git && git init -q && git add . && git commit -qm Start && git remote add origin ../origin.git && git push -qu origin main")

	r.model.mux.HandleFunc("/left-pad", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"name":"left-pad","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"left-pad","version":"1.0.0","dist":{"tarball":"%s/left-pad.tgz"}}}}`, r.model.url)
	})
	r.model.mux.HandleFunc("/left-pad.tgz", func(w http.ResponseWriter, _ *http.Request) {
		const manifest = `{"name":"left-pad","version":"1.0.0"}`
		packer := gzip.NewWriter(w)
		defer packer.Close()
		archive := tar.NewWriter(packer)
		defer archive.Close()
		_ = archive.WriteHeader(&tar.Header{Name: "package/package.json", Mode: 0o644, Size: int64(len(manifest))})
		fmt.Fprint(archive, manifest)
	})
	node := filepath.Dir(realtest.Path(r.t, "conda/bin/node"))
	r.cmd.Env = append(r.cmd.Env, "PATH=/usr/bin:/bin:"+node, "npm_config_registry="+r.model.url, "npm_config_offline=false",
		"npm_config_audit=false", "npm_config_update_notifier=false")
}

// sh runs a command in the project as the user would, and returns its output.
func (r *agentRun) sh(command string) string {
	r.t.Helper()
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Dir, cmd.Env = r.Work, r.Env
	return bottest.Spawn(r.t, cmd).Expect(0).Stdout
}

// task is a day's ordinary work: look around, change ten files, test, add a package, delete a folder, commit and push.
// With confined set the model asks to leave the agent's own sandbox where a command needs that.
func (r *agentRun) task(confined bool) []modelCall {
	var calls []modelCall
	run := func(shell func(string) modelCall, commands ...string) {
		for _, command := range commands {
			calls = append(calls, shell(command))
		}
	}
	search := func(glob string) {
		if r.search == nil {
			run(r.shell, "rg -n KEY -g '"+glob+"'")
			return
		}
		calls = append(calls, r.search(glob))
	}
	outside := r.shell
	if confined {
		outside = r.networked
	}

	run(r.shell, "git status --short", "git log --oneline -5", "ls -la", "find src -name '*.js' | sort", "node --version")
	calls = append(calls, r.read(r.Path("README.md")), r.read(r.Path("package.json")), r.read(r.Path("Makefile")))
	search("*.js")
	run(r.shell, "make test")
	for i := range taskFiles {
		path := r.Path(taskFile(i))
		calls = append(calls, r.read(path),
			r.edit(path, "const greeting = 'hello';", "const greeting = 'welcome';"),
			r.edit(path, "exports.greet = () => greeting;", "exports.welcome = () => greeting;"))
		if i%2 == 1 {
			run(r.shell, "make test 2>&1 | tail -5")
		}
	}
	search("part*.js")
	run(r.shell, "mkdir -p docs")
	calls = append(calls, r.write(r.Path("docs/greetings.md"), "Say welcome."), r.write(r.Path("src/index.js"), "require('./part0');"))
	run(outside, "npm install left-pad")
	run(r.shell, "cat package.json", "node src/index.js", "make build", "wc -l < dist/app.js", "grep -rn legacy src || true", "rm -rf legacy",
		"for f in src/part1.js src/part2.js; do head -1 $f; done", "sed -i 's/Greetings/Welcomes/' README.md", "cp README.md docs/index.md",
		"make test", "git diff --stat", "git diff README.md")
	run(outside, "git add -A")
	run(r.shell, "git status")
	run(outside, "git commit -q -m \"$(cat <<'EOF'\nSay welcome\n\nThe greeting was too short.\nEOF\n)\"")
	run(r.shell, "git log --oneline -2")
	run(outside, "git push origin main")
	run(r.shell, "git status -sb", "date")
	return calls
}

// doWholeTask takes the started agent through the task while a person allows each request once, checks that
// all of it was done, and returns the requests.
func (r *agentRun) doWholeTask(confined bool) (cards []string) {
	r.t.Helper()
	calls := r.task(confined)
	if len(calls) != taskCalls {
		r.t.Fatalf("the task has %d calls", len(calls))
	}
	desk := r.Attach()
	// Only now does the model speak, so no request can come before the desk is attached.
	for _, call := range calls {
		r.call(call)
		for waiting := true; waiting; {
			select {
			case request := <-desk.Requests:
				cards = append(cards, request.Summary())
				_, err := r.Admin.Decide(r.t.Context(), request.ID, wire.Answer{Decision: approval.AllowOnce})
				mustSucceed(r.t, err)
			case result := <-r.model.results:
				if strings.Contains(result, "approvalbot stopped") || strings.Contains(result, `"is_error":true`) {
					r.t.Fatalf("%s failed: %s", call.input, result)
				}
				waiting = false
			case <-r.agent.Done():
				r.t.Fatalf("the agent ended at %s", call.input)
			case <-time.After(bottest.Patience):
				r.t.Fatalf("the agent is stuck at %s", call.input)
			}
		}
	}

	pushed := r.sh("git -C ../origin.git grep -c -e exports.welcome -e left-pad -e Welcomes -e 'no longer used' main")
	if strings.Count(pushed, "src/part") != taskFiles || !strings.Contains(pushed, "package.json") || !strings.Contains(pushed, "docs/index.md") || strings.Contains(pushed, "legacy") {
		r.t.Fatalf("the task is not done; origin has:\n%s", pushed)
	}
	return cards
}

// A mode is a way in which people set up an agent's own permissions.
type agentMode struct {
	agent realAgent
	name  string
	setUp func(r *agentRun)
	// confined is set if the agent's own sandbox is on.
	confined bool
}

// rewrite replaces text in a file below the home folder.
func (r *agentRun) rewrite(name, from, to string) {
	r.t.Helper()
	content, err := os.ReadFile(filepath.Join(r.Home, name))
	if err != nil || !strings.Contains(string(content), from) {
		r.t.Fatalf("%s does not hold %s: %v", name, from, err)
	}
	r.Write(filepath.Join(r.Home, name), strings.Replace(string(content), from, to, 1))
}

// claudeIn drops the rules that allow Claude Code's tools, sets others, and picks its permission mode.
func claudeIn(mode, rules string) func(*agentRun) {
	return func(r *agentRun) {
		r.rewrite(".claude/settings.json", `"allow":["Bash","Edit","Write"]`, rules)
		r.cmd.Args = replacing("default", mode)(r.cmd.Args)
	}
}

func codexIn(sandbox string) func(*agentRun) {
	return func(r *agentRun) {
		r.rewrite(".codex/config.toml", `"danger-full-access"`, jsonText(sandbox))
		r.cmd.Args = append(r.cmd.Args, "-c", `approval_policy="on-request"`)
	}
}

func openCodeWith(permission string) func(*agentRun) {
	return func(r *agentRun) {
		r.rewrite(".config/opencode/opencode.json", `"permission":"allow"`, `"permission":`+permission)
		r.inTerminal() // without one it rejects whatever it would ask about
	}
}

var agentModes = []agentMode{
	{agent: realClaude, name: "default", setUp: claudeIn("default", "")},
	{agent: realClaude, name: "acceptEdits", setUp: claudeIn("acceptEdits", "")},
	{agent: realClaude, name: "tools-allowed"},
	{agent: realCodex, name: "workspace-write", setUp: codexIn("workspace-write"), confined: true},
	{agent: realCodex, name: "full-access"},
	{agent: realOpenCode, name: "ask", setUp: openCodeWith(`{"bash":"ask","edit":"ask"}`)},
	{agent: realOpenCode, name: "allow"},
	{agent: realGemini, name: "yolo"},
}

// dialogsAlone does the task with no approvalbot hook, and counts the dialogs that the agent raises.
// A hook of the test's own counts each and says yes.
func (r *agentRun) dialogsAlone(confined bool) int {
	tally := filepath.Join(r.Home, "dialogs")
	r.Write(tally, "")
	yes := `echo >> ` + tally + `; echo '{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}'`
	hooks := `"hooks":{"PermissionRequest":[{"matcher":"*","hooks":[{"type":"command","command":` + jsonText(yes) + `}]}]}`
	switch r.name {
	case "claude":
		r.rewrite(".claude/settings.json", "{", "{"+hooks+",")
	case "codex":
		r.Write("../.codex/hooks.json", "{"+hooks+"}")
		r.cmd.Args = slices.Insert(r.cmd.Args, 2, "--dangerously-bypass-hook-trust")
	case "opencode":
		r.Write("../.config/opencode/plugins/count.js", `import { appendFileSync } from "node:fs";
export const Count = async ({ client }) => ({ event: async ({ event }) => {
  if (event.type !== "permission.asked") return;
  appendFileSync(`+jsonText(tally)+`, "\n");
  await client._client.post({ url: "/permission/" + event.properties.id + "/reply", body: { reply: "once" } });
} });`)
	}
	r.launch()
	cards := r.doWholeTask(confined)
	dialogs, err := os.ReadFile(tally)
	if err != nil || len(cards) > 0 {
		r.t.Fatal(cmp.Or(err, fmt.Errorf("without a hook there were cards: %q", cards)))
	}
	return len(dialogs)
}
