package install

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"approvalbot/agents/hook"
)

var options = Options{Program: "/bin/sh", Way: hook.Strict}

func targetWith(t *testing.T, agent hook.Name, content string) Target {
	t.Helper()
	target := Target{agent, filepath.Join(t.TempDir(), "settings.json")}
	write(t, target.Path, content)
	return target
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o640); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func installed(t *testing.T, target Target, o Options) Report {
	t.Helper()
	report, err := target.Install(t.Context(), o)
	if err != nil || !report.InForce() {
		t.Fatalf("got %+v, %v", report, err)
	}
	return report
}

// keeps reports whether text still holds every byte of original, in order.
func keeps(text, original string) bool {
	for i := range len(original) {
		at := strings.IndexByte(text, original[i])
		if at < 0 {
			return false
		}
		text = text[at+1:]
	}
	return true
}

var userSettings = map[string]struct {
	agent   hook.Name
	content string
}{
	"empty object": {hook.Claude, "{}\n"},
	"order, numbers and escapes": {hook.Claude, `{
    "z": 12345678901234567890123, "price": 1.10,
    "a": "\u00e9 <b> // not a comment",
    "hooks": {
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "bot hook claude"}]}
        ],
        "Stop": []
    }
}`},
	"one line":               {hook.Claude, `{"model":"m","hooks":{"Stop":[]}}`},
	"saved on Windows":       {hook.Claude, "\ufeff{\r\n\t\"model\": \"m\"\r\n}\r\n"},
	"comments":               {hook.Gemini, "// mine\n{\n  /* a, b */ \"url\": \"http://x/*\" // last, really\n}\n"},
	"comment in empty hooks": {hook.Gemini, "{\n  \"hooks\": {\n    // none yet\n  }\n}\n"},
	"cursor":                 {hook.Cursor, "{\n  \"version\": 1,\n  \"hooks\": {\n    \"stop\": [{\"command\": \"./x\"}]\n  }\n}\n"},
}

func TestInstallingLosesNothingAndUninstallingRestoresEveryByte(t *testing.T) {
	for name, c := range userSettings {
		t.Run(name, func(t *testing.T) {
			target := targetWith(t, c.agent, c.content)
			first := installed(t, target, options)
			once := read(t, target.Path)
			if !first.Changed || !keeps(once, c.content) {
				t.Errorf("installing gave\n%s", once)
			}
			if strings.Contains(c.content, "\r\n") && strings.Count(once, "\n") != strings.Count(once, "\r\n") {
				t.Errorf("line ends are mixed in %q", once)
			}
			if installed(t, target, options).Changed || read(t, target.Path) != once {
				t.Errorf("repeating gave\n%s", read(t, target.Path))
			}
			if report, err := target.Uninstall(); err != nil || !report.Changed || read(t, target.Path) != c.content {
				t.Errorf("uninstalling gave %v and\n%s", err, read(t, target.Path))
			}
		})
	}
}

func TestReinstallingChangesTheOptionsAndAddsNoSecondHook(t *testing.T) {
	target := targetWith(t, hook.Claude, "")
	installed(t, target, options)
	plain := read(t, target.Path)
	installed(t, target, Options{Program: "/bin/sh", Race: true, Flags: []string{"--agent", "web"}})
	if raced := read(t, target.Path); strings.Count(raced, "--race --agent web") != strings.Count(raced, "hook claude") ||
		strings.Count(raced, "hook claude") != strings.Count(plain, "hook claude") {
		t.Errorf("got\n%s", raced)
	}
	installed(t, target, options)
	if got := read(t, target.Path); got != plain {
		t.Errorf("got\n%s\nwant\n%s", got, plain)
	}
}

func TestANewHookFollowsWhereItCanAndAnInstalledOneKeepsItsWay(t *testing.T) {
	for agent, first := range map[hook.Name]hook.Way{hook.Claude: hook.Follow, hook.OpenCode: hook.Follow, hook.Gemini: hook.Strict, hook.Cursor: hook.Strict} {
		target := targetWith(t, agent, "")
		steps := [][2]hook.Way{{"", first}, {"", first}, {hook.Strict, hook.Strict}, {"", hook.Strict}}
		if agent.CanFollow() {
			steps = append(steps, [2]hook.Way{hook.Follow, hook.Follow}, [2]hook.Way{"", hook.Follow})
		} else if _, err := target.Install(t.Context(), Options{Program: "/bin/sh", Way: hook.Follow}); err == nil {
			t.Errorf("%s was told to follow", agent)
		}
		for i, step := range steps {
			if got := installed(t, target, Options{Program: "/bin/sh", Way: step[0]}); got.Way != step[1] || got.Outdated {
				t.Errorf("%s, step %d: got %+v", agent, i, got)
			}
		}
	}
}

// The files in testdata were written by the first release, for a program at /bin/sh.
func TestAHookOfTheFirstReleaseIsInForceAndStaysStrict(t *testing.T) {
	for file, agent := range map[string]hook.Name{"claude.json": hook.Claude, "claude-race.json": hook.Claude, "gemini.json": hook.Gemini, "opencode.js": hook.OpenCode} {
		target := targetWith(t, agent, read(t, filepath.Join("testdata", file)))
		if got, err := target.Status(t.Context()); err != nil || !got.InForce() || got.Way != hook.Strict || !got.Outdated {
			t.Errorf("%s: got %+v, %v", file, got, err)
		}
		if got := installed(t, target, Options{Program: "/bin/sh"}); got.Way != hook.Strict || got.Outdated {
			t.Errorf("%s: installing again gave %+v", file, got)
		}
	}
}

func TestOnlyAReplyMakesAListeningEntryFail(t *testing.T) {
	for _, c := range []struct {
		end          ending
		status, want int
	}{{ignoring, 2, 0}, {ignoring, 127, 0}, {waking, 0, 0}, {waking, 2, 0}, {waking, 127, 0}, {waking, hook.ExitWake, 2}} {
		cmd := exec.Command("/bin/sh", "-c", shellText(hook.Claude, []string{"/bin/sh", "-c", "exit " + strconv.Itoa(c.status)}, c.end))
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.want || len(out) > 0 {
			t.Errorf("%q after status %d: got %d, %q", c.end, c.status, cmd.ProcessState.ExitCode(), out)
		}
	}
}

func TestAHandlerThatTheUserAddedBesideOursStays(t *testing.T) {
	target := targetWith(t, hook.Claude, "")
	installed(t, target, options)
	write(t, target.Path, strings.Replace(read(t, target.Path), `"hooks": [`, `"hooks": [{"command":"mine"},`, 1))
	installed(t, target, options)
	if _, err := target.Uninstall(); err != nil {
		t.Fatal(err)
	}
	if got := read(t, target.Path); !json.Valid([]byte(got)) || !strings.Contains(got, `"mine"`) || strings.Contains(got, "approvalbot") {
		t.Errorf("got\n%s", got)
	}
}

func TestSettingsThatCannotBeReadAreRefusedUntouched(t *testing.T) {
	for _, c := range []struct {
		agent          hook.Name
		content, cause string
	}{
		{hook.Claude, "{\n\"a\": 1,\n}", "line 3"},
		{hook.Claude, "// comment\n{}", "line 1"},
		{hook.Gemini, "{} /* open", "line 1"},
		{hook.Claude, "\xff\xfe{\x00}\x00", "line 1"},
		{hook.Claude, "[]", "a list"},
		{hook.Codex, `{"hooks":[]}`, `"hooks" is a list`},
		{hook.Claude, `{"hooks":{"PreToolUse":{}}}`, "hooks.PreToolUse"},
		{hook.OpenCode, "export const Mine = async () => ({})", "move it away"},
	} {
		target := targetWith(t, c.agent, c.content)
		_, err := target.Install(t.Context(), options)
		if err == nil || !strings.Contains(err.Error(), c.cause) || read(t, target.Path) != c.content {
			t.Errorf("%q: got %v and %q", c.content, err, read(t, target.Path))
		}
	}
}

func TestALinkedFileKeepsItsLinkAndMode(t *testing.T) {
	dotfile := targetWith(t, hook.Claude, "{}").Path
	if err := os.Chmod(dotfile, 0o664); err != nil {
		t.Fatal(err)
	}
	target := Target{hook.Claude, filepath.Join(t.TempDir(), "settings.json")}
	if err := os.Symlink(dotfile, target.Path); err != nil {
		t.Fatal(err)
	}
	installed(t, target, options)
	link, _ := os.Readlink(target.Path)
	info, err := os.Stat(dotfile)
	if err != nil || link != dotfile || info.Mode().Perm() != 0o664 || !strings.Contains(read(t, dotfile), "hook claude") {
		t.Errorf("link %q, file %v, %v", link, info, err)
	}

	if err := os.Remove(dotfile); err != nil {
		t.Fatal(err)
	}
	if _, err := target.Install(t.Context(), options); err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("a dangling link gave %v", err)
	}
}

func TestThePluginIsWrittenAndRemoved(t *testing.T) {
	target := Target{hook.OpenCode, filepath.Join(t.TempDir(), "plugins", "approvalbot.js")}
	flags := []string{"--state-dir", `/a "b"\c`}
	if report := installed(t, target, Options{Program: "/bin/sh", Way: hook.Strict, Flags: flags}); !slices.Equal(report.Command[5:], flags) {
		t.Errorf("got %q", report.Command)
	}
	for _, changed := range []bool{true, false} {
		report, err := target.Uninstall()
		if _, gone := os.Stat(target.Path); err != nil || gone == nil || report.Changed != changed {
			t.Errorf("got %+v, %v", report, err)
		}
	}
}

func TestTheInstalledCommandSurvivesOddPathsAndTurnsFailureIntoRefusal(t *testing.T) {
	program := filepath.Join(t.TempDir(), "it's $HOME `x` ; bot")
	command := []string{program, "hook", "claude", "--state-dir", "/a b/*"}
	text := shellText(hook.Claude, command, refusing)
	if got := parseShellText(hook.Claude, text); !slices.Equal(got, command) {
		t.Errorf("read back %q", got)
	}
	run := func() (string, int) {
		cmd := exec.Command("/bin/sh", "-c", text)
		out, _ := cmd.CombinedOutput()
		return string(out), cmd.ProcessState.ExitCode()
	}
	if out, status := run(); status != hook.ExitRefused || !strings.Contains(out, "the hook failed") {
		t.Errorf("a missing program gave %d, %q", status, out)
	}
	if err := os.Symlink("/bin/echo", program); err != nil {
		t.Fatal(err)
	}
	if out, status := run(); status != 0 || out != "hook claude --state-dir /a b/*\n" {
		t.Errorf("got %d, %q", status, out)
	}
}

func TestStatusFindsWhatWouldLetCallsThrough(t *testing.T) {
	for _, c := range []struct {
		agent             hook.Name
		from, to, problem string
	}{
		{hook.Claude, `"timeout": 90000`, `"timeout": 60`, "not as it was installed"},
		{hook.Claude, `"matcher": "*"`, `"matcher": "Bash"`, "not as it was installed"},
		{hook.Claude, `"block"`, `"continue"`, "not as it was installed"},
		{hook.Claude, `/bin/sh`, `/moved/bot`, "cannot be run"},
		{hook.Claude, `{`, `{"disableAllHooks": true,`, "disableAllHooks"},
		{hook.Gemini, `{`, `{"hooksConfig": {"enabled": false},`, "hooksConfig.enabled"},
		{hook.Gemini, `{`, `{"hooksConfig": {"disabled": ["approvalbot"]},`, "hooksConfig.disabled"},
		{hook.OpenCode, `throw new`, `new`, "not as it was installed"},
	} {
		target := targetWith(t, c.agent, "")
		installed(t, target, options)
		write(t, target.Path, strings.Replace(read(t, target.Path), c.from, c.to, 1))
		report, err := target.Status(t.Context())
		if err != nil || report.InForce() || len(report.Problems) != 1 || !strings.Contains(report.Problems[0].Detail, c.problem) {
			t.Errorf("%s: got %+v, %v", c.to, report, err)
		}
	}
}

func FuzzSettings(f *testing.F) {
	for _, c := range userSettings {
		f.Add(c.content)
	}
	f.Add(`{"hooks":null}`)
	f.Add(`{"hooks":{"BeforeTool":[1],"BeforeTool":[/**/]},"hooks":{"BeforeTool":null}}`)
	s, command := settings{hook.Gemini}, []string{"/bin/bot", "hook", "gemini"}
	f.Fuzz(func(t *testing.T, content string) {
		with, err := s.with([]byte(content), command)
		if err != nil {
			if _, unreadable := s.parse(content); unreadable == nil && !strings.Contains(err.Error(), "where the agent expects") {
				t.Fatalf("sound settings gave %v", err)
			}
			return
		}
		if got, _ := s.command(with); !slices.Equal(got, command) {
			t.Fatalf("installing gave\n%s", with)
		}
		without, err := s.with(with, nil)
		if got, _ := s.command(without); err != nil || got != nil {
			t.Fatalf("uninstalling gave %v and\n%s", err, without)
		}
		if squeezed := strings.Join(strings.Fields(content), ""); !strings.Contains(content, "hooks") && !keeps(string(without), squeezed) {
			t.Fatalf("something is lost in\n%s", without)
		}
	})
}
