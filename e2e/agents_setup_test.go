//go:build realservice

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

// onLoopbackOnly runs a test again in a network namespace that has only loopback, and there calls body.
// Its own process namespace ends whatever an agent leaves running, such as Codex's app server.
func onLoopbackOnly(t *testing.T, body func(*testing.T)) {
	const inside = "APPROVALBOT_TEST_NAMESPACE"
	if os.Getenv(inside) != "" {
		body(t)
		return
	}
	unshare := realtest.Program(t, "unshare")
	if exec.Command(unshare, "-rn", "ip", "link", "set", "lo", "up").Run() != nil {
		realtest.Missing(t, "support for network namespaces")
	}
	only := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), unshare, "-rnp", "--kill-child", "--mount-proc",
		"sh", "-c", `ip link set lo up && "$@"; exit`, "sh", os.Args[0], "-test.v", "-test.run", only)
	cmd.Env = append(os.Environ(), inside+"=1", "APPROVALBOT_TEST_BINARY="+bottest.Binary(t))
	switch out, err := cmd.CombinedOutput(); {
	case err == nil && strings.Contains(string(out), "--- SKIP"):
		t.Skipf("%s", out)
	case err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()):
		t.Fatalf("%v\n%s", err, out)
	default:
		t.Logf("%s", out)
	}
}

// realAgent is a coding agent's CLI. Its own settings let everything through, so that only the hook can stop a call.
type realAgent struct {
	name string
	// prepare writes the settings of a fresh install, and returns the command line and its variables.
	prepare func(t *testing.T, g *bottest.Gateway, model string) (argv, env []string)
	install []string
	// interactive turns that command line into one for a terminal. The first prompt is still part of it.
	interactive func(argv []string) []string

	shell func(command string) modelCall
	// networked is shell for a command that the agent's own sandbox would stop, where the model must say so.
	networked func(command string) modelCall
	read      func(path string) modelCall
	edit      func(path, from, to string) modelCall
	write     func(path, line string) modelCall
	// search makes the agent's own search tool print the lines that hold KEY, in the files that a glob selects.
	search func(glob string) modelCall
}

func shellCall(tool, key string) func(string) modelCall {
	return func(command string) modelCall {
		return modelCall{tool, fmt.Sprintf(`{%q:%s,"description":"a step"}`, key, jsonText(command))}
	}
}

func writeCall(tool, key string) func(string, string) modelCall {
	return func(path, line string) modelCall {
		return modelCall{tool, fmt.Sprintf(`{%q:%s,"content":%s}`, key, jsonText(path), jsonText(line+"\n"))}
	}
}

func readCall(tool, key string) func(string) modelCall {
	return func(path string) modelCall { return modelCall{tool, fmt.Sprintf(`{%q:%s}`, key, jsonText(path))} }
}

// editCall takes the tool's arguments with a verb each for the path, the old line and the new one.
func editCall(tool, input string) func(path, from, to string) modelCall {
	return func(path, from, to string) modelCall {
		return modelCall{tool, fmt.Sprintf(input, jsonText(path), jsonText(from), jsonText(to))}
	}
}

// replacing returns a change to a command line that puts the words in place of one argument.
func replacing(argument string, words ...string) func([]string) []string {
	return func(argv []string) []string {
		i := slices.Index(argv, argument)
		return slices.Concat(argv[:i], words, argv[i+1:])
	}
}

func searchCall(tool, members, key string) func(string) modelCall {
	return func(glob string) modelCall {
		return modelCall{tool, fmt.Sprintf(`{"pattern":"KEY",%s%q:%q}`, members, key, glob)}
	}
}

var realClaude = realAgent{
	name: "claude", shell: shellCall("Bash", "command"), write: writeCall("Write", "file_path"),
	search: searchCall("Grep", `"output_mode":"content",`, "glob"),
	read:   readCall("Read", "file_path"), edit: editCall("Edit", `{"file_path":%s,"old_string":%s,"new_string":%s}`),
	interactive: slices.Clone[[]string],
	prepare: func(t *testing.T, g *bottest.Gateway, model string) (argv, env []string) {
		g.Write("../.claude/settings.json", `{"permissions":{"allow":["Bash","Edit","Write"]}}`)
		g.Write("../.claude/.claude.json", `{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["dummy"]},
			"projects":{`+jsonText(g.Work)+`:{"hasTrustDialogAccepted":true}}}`)
		return []string{realtest.Path(t, "npm/node_modules/@anthropic-ai/claude-code-linux-x64/claude"), "go", "--permission-mode", "default", "--tools", "Bash,Read,Edit,Write,Grep,Agent,AskUserQuestion,ExitPlanMode"},
			[]string{
				"ANTHROPIC_BASE_URL=" + model, "ANTHROPIC_API_KEY=dummy", "CLAUDE_CONFIG_DIR=" + g.Home + "/.claude",
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION=false",
			}
	},
}

var realCodex = realAgent{
	name: "codex", install: []string{"--trust"}, shell: shellCall("exec_command", "cmd"),
	interactive: func(argv []string) []string {
		return replacing("exec")(replacing("--skip-git-repo-check")(argv))
	},
	networked: func(command string) modelCall {
		return modelCall{"exec_command", `{"cmd":` + jsonText(command) + `,"sandbox_permissions":"require_escalated","justification":"it needs the network or .git"}`}
	},
	read: func(path string) modelCall { return shellCall("exec_command", "cmd")("sed -n 1,200p " + path) },
	edit: func(path, from, to string) modelCall {
		return modelCall{"apply_patch", "*** Begin Patch\n*** Update File: " + path + "\n@@\n-" + from + "\n+" + to + "\n*** End Patch\n"}
	},
	write: func(path, line string) modelCall {
		return modelCall{"apply_patch", "*** Begin Patch\n*** Add File: " + path + "\n+" + line + "\n*** End Patch\n"}
	},
	prepare: func(t *testing.T, g *bottest.Gateway, model string) (argv, env []string) {
		g.Write("../.codex/config.toml", `# my settings
model = "gpt-5.5"
model_provider = "mock"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
notice.model_migrations = { "gpt-5.5" = "gpt-6-sol" }
tui.animations = false
features = { plugins = false, apps = false }
model_providers.mock = { name = "mock", base_url = "`+model+`/v1", wire_api = "responses", env_key = "MOCK_KEY" }
projects.`+jsonText(g.Work)+`.trust_level = "trusted"
`)
		codex := realtest.Path(t, "npm/node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex")
		g.Env = append(g.Env, "PATH=/usr/bin:/bin:"+filepath.Dir(codex))
		return []string{codex, "exec", "--skip-git-repo-check", "go"}, []string{"MOCK_KEY=dummy"}
	},
}

var realGemini = realAgent{
	name: "gemini", shell: shellCall("run_shell_command", "command"), write: writeCall("write_file", "file_path"),
	search: searchCall("grep_search", "", "include_pattern"), interactive: replacing("-p", "-i"),
	read: readCall("read_file", "file_path"), edit: editCall("replace", `{"file_path":%s,"old_string":%s,"new_string":%s,"instruction":"a step"}`),
	prepare: func(t *testing.T, g *bottest.Gateway, model string) (argv, env []string) {
		g.Write("../.gemini/settings.json", `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "model": {"disableLoopDetection": true},
  "tools": {"useRipgrep": false} // it would be downloaded
}`)
		return []string{
				realtest.Path(t, "conda/bin/node"), realtest.Path(t, "npm/node_modules/@google/gemini-cli/bundle/gemini.js"),
				"-m", "gemini-2.5-flash", "--approval-mode", "yolo", "-p", "go",
			},
			[]string{"GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=" + model, "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true"}
	},
}

var realOpenCode = realAgent{
	name: "opencode", shell: shellCall("bash", "command"), write: writeCall("write", "filePath"),
	search: searchCall("grep", "", "include"), interactive: replacing("run", "--prompt"),
	read: readCall("read", "filePath"), edit: editCall("edit", `{"filePath":%s,"oldString":%s,"newString":%s}`),
	prepare: func(t *testing.T, g *bottest.Gateway, model string) (argv, env []string) {
		g.Write("../.config/opencode/node_modules/.keep", "")
		g.Write("../.config/opencode/opencode.json", `{"model":"mock/m","share":"disabled","permission":"allow","provider":{"mock":{
			"npm":"@ai-sdk/openai-compatible","options":{"baseURL":"`+model+`/v1","apiKey":"dummy"},"models":{"m":{}}}}}`)
		env = []string{"npm_config_offline=true", "npm_config_registry=" + model}
		for _, feature := range []string{"AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE"} {
			env = append(env, "OPENCODE_DISABLE_"+feature+"=1")
		}
		return []string{realtest.Path(t, "npm/node_modules/opencode-linux-x64/bin/opencode"), "run", "go"}, env
	},
}

// agentRun is a real agent with the hook installed, a scripted model, a gateway and a fake Telegram.
type agentRun struct {
	realAgent
	*bottest.Gateway
	t     *testing.T
	tg    *telegramtest.Fake
	model *scriptedModel
	cmd   *exec.Cmd
	agent *bottest.Process
	// terminal is the person's side of the agent's terminal, if it has one.
	terminal *os.File
}

func prepareAgent(t *testing.T, agent realAgent, config string) *agentRun {
	r := &agentRun{realAgent: agent, t: t, model: newScriptedModel(t)}
	r.Gateway, r.tg = bottest.StartTelegram(t, config)
	argv, env := agent.prepare(t, r.Gateway, r.model.url)
	r.cmd = exec.Command(argv[0], argv[1:]...)
	r.cmd.Dir, r.cmd.Env = r.Work, append(realtest.Env(t, r.Home), env...)
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return r
}

// start installs the hook and starts the agent, which has no terminal unless r.cmd was given one.
func (r *agentRun) start(flags ...string) {
	r.Bot(append(append([]string{"hook", "install", r.name}, r.install...), flags...)...).Expect(0)
	r.Bot("hook", "status", r.name).Expect(0)
	r.launch()
}

// launch starts the agent as its settings stand.
func (r *agentRun) launch() {
	r.agent = bottest.Spawn(r.t, r.cmd)
	if r.terminal != nil {
		go r.showTerminal()
	}
	r.t.Cleanup(func() {
		_ = syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) // it may have ended
		if r.t.Failed() {
			screen := r.agent.Stdout.String()
			r.t.Logf("the agent's output ends:\n%s\n%s", lastOf(screen), lastOf(r.agent.Stderr.String()))
		}
	})
}

func (r *agentRun) call(call modelCall) { r.model.calls <- call }

// told waits for what the model hears of its last call, which must hold each of the texts.
func (r *agentRun) told(texts ...string) {
	r.t.Helper()
	select {
	case result := <-r.model.results:
		for _, text := range texts {
			if !strings.Contains(result, text) {
				r.t.Fatalf("the model was not told %q:\n%s", text, result)
			}
		}
	case <-r.agent.Done():
		r.t.Fatal("the agent ended")
	case <-time.After(bottest.Patience):
		r.t.Fatal("the model was told nothing")
	}
}

// expect is told, and then checks whether the call made its file.
func (r *agentRun) expect(file string, made bool, texts ...string) {
	r.t.Helper()
	r.told(texts...)
	if r.Exists(file) != made {
		r.t.Fatalf("%s exists: %t, want %t", file, !made, made)
	}
}

// hookProcess finds the waiting hook among the descendants of a process.
func hookProcess(pid int, binary string) int {
	if exe, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); exe == binary {
		return pid
	}
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			child, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			if found := hookProcess(child, binary); found != 0 {
				return found
			}
		}
	}
	return 0
}

func lastOf(output string) string { return output[max(0, len(output)-2000):] }
