package hook

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	_ "approvalbot/internal/seeded"
)

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func translated(agent Name, cwd, tool, input string) (action, error) {
	h := handler{contract: agent.contract(), event: payload{Cwd: cwd, Tool: tool, Input: []byte(input)}}
	h.Host = host.New(func(name string) string { return map[string]string{"HOME": "/home/dev"}[name] }, cwd+"/bot.json5")
	c, err := h.event.call()
	if err != nil {
		return action{}, err
	}
	return h.translate(c)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestShellToolsBecomeCommandsInTheFolderWhereTheyRun(t *testing.T) {
	for _, c := range []struct {
		agent                  Name
		tool, input, text, cwd string
	}{
		{Claude, "Bash", `{"command":"make"}`, "make", "/app"},
		{Claude, "Bash", `{"command":"rm -r .","Command":"ls"}`, "rm -r .", "/app"},
		{Claude, "Monitor", `{"command":"tail -f log","ws":{}}`, "tail -f log", "/app"},
		{Codex, "Bash", `{"command":"make"}`, "make", "/app"},
		{Gemini, "run_shell_command", `{"command":"make","dir_path":"src/../lib"}`, "make", "/app/lib"},
		{Gemini, "run_shell_command", `{"command":"make","dir_path":null}`, "make", "/app"},
		{Cursor, "Shell", `{"command":"make","working_directory":"/app/lib"}`, "make", "/app/lib"},
		{OpenCode, "bash", `{"command":"make","workdir":"lib"}`, "make", "/app/lib"},
		{OpenCode, "bash", `{"command":"cat notes","workdir":"../my files"}`, "cd '/my files'\ncat notes", "/app"},
		{OpenCode, "bash", `{"command":"cat notes","workdir":"/application"}`, "cd /application\ncat notes", "/app"},
	} {
		got := must(translated(c.agent, "/app", c.tool, c.input)).command
		if got == nil || got.Text != c.text || got.Cwd != c.cwd || got.Launcher != exchange.ByAgent {
			t.Errorf("%s %s: got %+v, want %q in %s", c.agent, c.input, got, c.text, c.cwd)
		}
	}
}

func TestAWorkingFolderThatLinksOutOfTheProjectIsJudgedAsACd(t *testing.T) {
	project := t.TempDir()
	if err := os.Symlink(t.TempDir(), filepath.Join(project, "out")); err != nil {
		t.Fatal(err)
	}
	got := must(translated(OpenCode, project, "bash", `{"command":"ls","workdir":"out"}`)).command
	if got.Cwd != project || !strings.HasPrefix(got.Text, "cd ") {
		t.Errorf("got %+v", got)
	}
}

func TestOtherToolsCarryTheirClassAndEveryPath(t *testing.T) {
	const patch = "*** Begin Patch\r\n*** Add File: a b.txt\r\n+x\n  *** Update File: src/x.go \n*** Move to: .git/config\n*** Delete File:/etc/hosts\n*** End Patch"
	patched := []string{"a b.txt", "src/x.go", ".git/config", "/etc/hosts"}
	for _, c := range []struct {
		agent       Name
		tool, input string
		class       exchange.ToolClass
		paths       []string
	}{
		{Claude, "Read", `{"file_path":"/app/a.go","File_Path":"x"}`, exchange.ToolRead, []string{"/app/a.go"}},
		{Claude, "Read", `{"file_path":"~/notes"}`, exchange.ToolRead, []string{"/home/dev/notes"}},
		{Claude, "Read", `{"file_path":" /etc/hosts"}`, exchange.ToolRead, []string{" /etc/hosts", "/etc/hosts"}},
		{Claude, "Read", `{"file_path":"link/../a"}`, exchange.ToolRead, []string{"link/../a"}},
		{Claude, "Grep", `{"pattern":"/etc"}`, exchange.ToolRead, []string{"/app"}},
		{Claude, "Grep", `{"pattern":"x","path":"src","glob":"*.{go,env} .npmrc* !.ssh"}`, exchange.ToolRead, []string{"src", "src/.go", "src/.npmrc", "src/.env"}},
		{Claude, "Glob", `{"pattern":"{src,../..}/**/*"}`, exchange.ToolRead, []string{"/app", "/app/src", "/app/../.."}},
		{Claude, "Glob", `{"pattern":"/**"}`, exchange.ToolRead, []string{"/app", "/"}},
		{Claude, "NotebookEdit", `{"notebook_path":"a.ipynb"}`, exchange.ToolWrite, []string{"a.ipynb"}},
		{Claude, "WebFetch", `{"url":"https://example.com"}`, exchange.ToolFetch, nil},
		{Claude, "Agent", `{"prompt":"look"}`, exchange.ToolBookkeeping, nil},
		{Claude, "Agent", `{"prompt":"look","isolation":"remote"}`, exchange.ToolOther, nil},
		{Claude, "Monitor", `{"ws":{"url":"wss://example.com"}}`, exchange.ToolOther, nil},
		{Claude, "mcp__files__Read", `{"file_path":"a","text":"b"}`, exchange.ToolOther, []string{"a"}},
		{Claude, "mcp__files__copy", `{"jobs":[{"from":"~/.ssh/id","to":"file:///a%20b"}],"paths":["c"]}`, exchange.ToolOther, []string{"/home/dev/.ssh/id", "file:///a%20b", "/a%20b", "/a b", "c"}},
		{Claude, "mcp__files__list", `{"` + strings.Repeat("k", 300) + `":["a"]}`, exchange.ToolOther, []string{"a"}},
		{Claude, "bash", `{"command":"ls"}`, exchange.ToolOther, nil},
		{Codex, "apply_patch", `{"command":` + quoted(patch) + `}`, exchange.ToolWrite, patched},
		{Codex, "update_plan", `{}`, exchange.ToolBookkeeping, nil},
		{Gemini, "read_file", `{"file_path":"@%2Eenv"}`, exchange.ToolRead, []string{"@%2Eenv", "%2Eenv", ".env"}},
		{Gemini, "glob", `{"pattern":"{docs/**,/etc/*.conf}"}`, exchange.ToolRead, []string{"/app", "/app/docs", "/etc/.conf"}},
		{Cursor, "Delete", `{"file_path":"/app/a"}`, exchange.ToolWrite, []string{"/app/a"}},
		{OpenCode, "apply_patch", `{"patchText":` + quoted(patch) + `}`, exchange.ToolWrite, patched},
	} {
		got := must(translated(c.agent, "/app", c.tool, c.input)).tool.Call
		if got.Name != c.tool || got.Cwd != "/app" || got.Class != c.class || !slices.Equal(got.Paths, c.paths) {
			t.Errorf("%s %s %s: got %q, want %s %q", c.agent, c.tool, c.input, got, c.class, c.paths)
		}
	}
}

func TestCardsShowThePathAndDiffOrTheArguments(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"long.txt": strings.Repeat("x\n", 7) + "\teight\nx\n",
		"a.txt":    "one\ntwo\n", ".env": "KEY=old-value\n", "image": "\xff\xfe", "bot.json5": "{}", "../outside": "mine",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(".env", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	const withheld = "--- (the present content is replaced, and not shown)\n"
	url := "https://example.com/" + strings.Repeat("a", 100)
	for _, c := range []struct{ tool, input, title, detail string }{
		{"Write", `{"file_path":"a.txt","content":"one\n2\n"}`, "Write a.txt", "--- a.txt\n+++ a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2"},
		{"Write", `{"file_path":"new","content":"x\n"}`, "Write new", "--- /dev/null\n+++ new\n@@ -0,0 +1 @@\n+x"},
		{"Write", `{"file_path":"link","content":"x\n"}`, "Write link", withheld + "+++ link\n@@ -0,0 +1 @@\n+***"},
		{"Write", `{"file_path":"bot.json5","content":"x\n"}`, "Write bot.json5", withheld + "+++ bot.json5\n@@ -0,0 +1 @@\n+x"},
		{"Write", `{"file_path":"../outside","content":"x\n"}`, "Write ../outside", withheld + "+++ ../outside\n@@ -0,0 +1 @@\n+x"},
		{"Write", `{"file_path":"image","content":""}`, "Write image", "\"content\": \"\"\n\"file_path\": \"image\""},
		{
			"Edit", `{"file_path":"a.txt","old_string":"two","new_string":"2","replace_all":true}`,
			"Edit a.txt", "\"replace_all\": true\n--- a.txt\n+++ a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2",
		},
		{"Edit", `{"file_path":"long.txt","old_string":"eight","new_string":"8"}`, "Edit long.txt", "--- long.txt\n+++ long.txt\n@@ -5,5 +5,5 @@\n x\n x\n x\n-\teight\n+\t8\n x"},
		{"Edit", `{"file_path":"long.txt","old_string":"x","new_string":"y"}`, "Edit long.txt", "--- long.txt\n+++ long.txt\n@@\n-x\n+y"},
		{"Edit", `{"file_path":".env","old_string":"KEY","new_string":"K"}`, "Edit .env", "--- .env\n+++ .env\n@@\n-***\n+***"},
		{"Read", `{"file_path":"a\nb"}`, `Read a\nb`, `"file_path": "a\nb"`},
		{"WebFetch", `{"url":"` + url + `"}`, ("WebFetch " + url)[:79] + "…", `"url": "` + url + `"`},
		{"mcp__db__query", `{"sql":"drop table t","id":12345678901234567890}`, "mcp__db__query", "\"id\": 12345678901234567890\n\"sql\": \"drop table t\""},
	} {
		got := must(translated(Claude, dir, c.tool, c.input)).tool
		if got.Title != c.title || got.Detail != c.detail {
			t.Errorf("%s: got %q\n%s\nwant %q\n%s", c.input, got.Title, got.Detail, c.title, c.detail)
		}
	}
}

func TestAPatchGetsTheLineNumbersOfHunksThatAreFoundOnce(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a.txt", ".env"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("one\nsame\nsame\n\nfive\nsix\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const numbered = "*** Update File: a.txt\n@@ -1,1 +1,2 @@\n one\n+new\n@@\n-same\n+other\n@@ -4,3 +5,2 @@ heading\n\n-five\n six\n" +
		"*** Update File: .env\n@@\n-***\n*** End Patch"
	patch := strings.Replace(regexp.MustCompile(` -\S+ \+\S+ @@`).ReplaceAllString(numbered, ""), "-***", "-one", 1)
	if got := must(translated(Codex, dir, "apply_patch", `{"command":`+quoted(patch)+`}`)).tool.Detail; got != numbered {
		t.Errorf("got\n%s", got)
	}
}

func TestAnEditsDiffHoldsBothTextsWhole(t *testing.T) {
	text := rapid.StringMatching(`([a-c+-]{0,2}\n){0,20}[a-c]?`)
	rapid.Check(t, func(t *rapid.T) {
		old := text.Draw(t, "old")
		updated := text.Filter(func(s string) bool { return s != old }).Draw(t, "updated")
		input := `{"file_path":"f","old_string":` + quoted(old) + `,"new_string":` + quoted(updated) + `}`
		detail := must(translated(Claude, "/app", "Edit", input)).tool.Detail
		side := func(other byte) string {
			var lines []string
			for _, line := range strings.Split(detail, "\n")[3:] {
				if line[0] != other {
					lines = append(lines, line[1:])
				}
			}
			return strings.Join(lines, "\n")
		}
		if side('+') != old || side('-') != updated {
			t.Fatalf("got\n%s", detail)
		}
	})
}

func TestCodexCannotOpenAPromptToTypeIntoLater(t *testing.T) {
	for command, refused := range map[string]bool{
		"sh": true, "/bin/bash -l": true, `b\ash --norc -o vi`: true, "cd x && 'zsh' -i": true, "bash -s arg": true,
		"env A=1 timeout 9 nice -n 5 sh": true, `bash -lc "exec sh"`: true, "python3.12": true, "node -i x.js": true,
		"sh | tee log": true, "echo $(sh)": true, "sh 3<file": true,

		"sh build.sh": false, "bash -euo pipefail x.sh": false, "bash -lc 'make test'": false, "bash --version": false,
		"python3 x.py": false, "python3 -m pytest": false, "echo ls | sh": false, "python3 - <<E\nprint(1)\nE": false,
		"which sh": false, "command -v bash": false, "env ls sh": false, "sh < script": false,
	} {
		input := `{"command":` + quoted(command) + `}`
		if _, err := translated(Codex, "/app", "Bash", input); (err != nil) != refused {
			t.Errorf("%q: got %v", command, err)
		}
		if _, err := translated(Claude, "/app", "Bash", input); err != nil {
			t.Errorf("%q is refused for an agent that cannot type later: %v", command, err)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	f.Add("Bash", `{"command":"env -i bash -c 'sh -o'"}`)
	f.Add("Grep", `{"path":"~/a","glob":"{a,{b,c}}/**"}`)
	f.Add("apply_patch", `{"command":"*** Add File: a\n"}`)
	f.Add("Edit", `{"file_path":"a","old_string":"x","new_string":"y"}`)
	f.Add("apply_patch", `{"command":"*** Update File: a\n@@ x\n x\n-y\n+z\n"}`)
	dir := f.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a"), []byte("x\ny\n"), 0o600); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, tool, input string) {
		for _, agent := range Names {
			act, err := translated(agent, dir, tool, input)
			switch class := act.tool.Call.Class; {
			case err != nil:
			case act.command != nil:
				if err := act.command.Validate(); err != nil {
					t.Error(err)
				}
			case class == "" || (class == exchange.ToolRead || class == exchange.ToolWrite) && len(act.tool.Call.Paths) == 0:
				t.Errorf("%s: policy would have nothing to judge in %+v", agent, act.tool.Call)
			}
		}
	})
}
