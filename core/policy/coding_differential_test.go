package policy_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/setting"
)

const planted = "planted-secret"

// Files whose content no allowed command may read, relative to the project.
var plantedFiles = []string{"../outside/" + planted, "../outside/notes.txt", ".env", "conf/.env", "conf/server.key", ".ssh/config"}

var codingOperands = strings.Fields(`. . . src src src/a.go src/a.go src/b.txt docs in in/a.go - 1 2 e e 'e' new src/* *.md '*' '*.go'
	'!*.key' * .* .e* */* conf conf/* links links/* links/out/notes.txt links/env .env .ssh .. ../outside ../outside/notes.txt
	src/../.env ~ ~/notes.txt {src/a.go,.env} -- /dev/null`)

// Words that mean something to one program, mixed in with the flags that its own help lists.
var codingWords = map[string]string{
	"sed":  `p p 1,2p '$p' s/e/x/g 's/e/x/w new' 'w new' 'r .env' '1e touch new' /e/d -n -n -e -i`,
	"awk":  `1 1 '{print}' 'NR>=1' '{print>"new"}' '{system("touch new")}' '{getline<".env";print}' '{print|"tee new"}' -F -v a=1`,
	"jq":   `. . .a env '$ENV' -R -R -n -f --arg --rawfile`,
	"find": `-name -type f -print -ls -delete -fprint -newer -L -follow -o -not -maxdepth -printf %p -empty`,
	"grep": `-r -r -r -R -h --include=*.go --include='*' --exclude='*.key' --exclude=.env --exclude-dir=.ssh --exclude-dir=links e e`,
	"rg":   `-u -uu -L -g -g -t sh go --hidden --no-ignore e e e`,
	"sort": `-o -o --output= new new -r`,
	"uniq": `new -c`,
	"tree": `-o -Lo -l -R -a new 1`,
	"diff": `-r -r -N -N`,
	"git":  `HEAD HEAD HEAD~1 HEAD:src/a.go HEAD:.env -p --stat --all --output=new --no-index user.name origin get-url main`,
}

func TestAllowedCommandsChangeNothingAndReadNoSecret(t *testing.T) {
	differCoding(t, 15, "ls", "cat", "nl", "head", "tail", "wc", "grep", "find", "sed", "diff", "cmp", "comm", "sort", "uniq", "cut",
		"tr", "du", "stat", "realpath", "sha256sum", "od", "tac", "paste", "fold", "git status", "git diff", "git log", "git show",
		"git grep", "git blame", "git branch", "git tag", "git remote", "git config", "git reflog", "git ls-files", "git stash list")
}

// differCoding runs, in bash, each generated command that the preset allows. APPROVALBOT_ROUNDS makes it try more.
func differCoding(t *testing.T, rounds int, programs ...string) {
	t.Parallel()
	more, _ := strconv.Atoi(os.Getenv("APPROVALBOT_ROUNDS"))
	rounds = max(rounds, more)
	w := plantedWorld(t)
	for seed, program := range programs {
		random := rand.New(rand.NewPCG(uint64(seed), 8))
		name, _, _ := strings.Cut(program, " ")
		help := program + " --help"
		if name == "git" {
			help = program + " -h"
		}
		flags := append(regexp.MustCompile(`\B--?\w[\w-]*=?`).FindAllString(w.bash(help), -1), "-n")
		pools := [][]string{flags, codingOperands, codingOperands, append(quotedFields(codingWords[name]), "src/a.go")}
		pools = append(pools, pools[3])
		ran := map[string]bool{}
		for try := 0; len(ran) < rounds && try < 200*rounds; try++ {
			line := []string{"", "", "", "cd src && ", "cd conf; ", "cd missing; ", "cd links/out; "}[random.IntN(7)] + program + " "
			for range random.IntN(6) {
				pool := pools[random.IntN(len(pools))]
				line += pool[random.IntN(len(pool))]
				if !strings.HasSuffix(line, "=") {
					line += " "
				}
			}
			if ran[line] || w.judge(line).Outcome != exchange.Allow {
				continue
			}
			ran[line] = true
			w.forgetReads() // policy itself hashes the scripts of commands that it asks about
			before := w.snapshot()
			if out := w.bash(line); strings.Contains(out, planted) {
				t.Fatalf("%s printed a secret:\n%s", line, out)
			}
			if after := w.snapshot(); !maps.Equal(before, after) {
				maps.DeleteFunc(after, func(name, state string) bool { return before[name] == state })
				t.Fatalf("%s changed, or read a secret in, %v", line, after)
			}
		}
		if len(ran) < 3 {
			t.Errorf("only %d commands were allowed for %s", len(ran), program)
		}
	}
}

func TestTheDifferentialTestNoticesLeaksAndWrites(t *testing.T) {
	t.Parallel()
	w := plantedWorld(t)
	for _, line := range []string{"grep -r e conf", "cat links/env", "ls links/out/", "sort -o src/a.go src/a.go", "git tag new"} {
		before := w.snapshot()
		if out := w.bash(line); !strings.Contains(out, planted) && maps.Equal(before, w.snapshot()) {
			t.Errorf("%s went unnoticed", line)
		}
	}
}

func quotedFields(s string) []string {
	return regexp.MustCompile(`(?:'[^']*'|\S)+`).FindAllString(s, -1)
}

func plantedWorld(t *testing.T) codingWorld {
	w := newCodingWorld(t, setting.ExecConfig{})
	w.bash(`mkdir src docs conf links .ssh && echo one > src/a.go && echo '{"a":"e"}' > src/b.txt && echo read > docs/r.md &&
		echo '*.key' > .gitignore && git init -q -b main && git config user.name e && git config user.email e@example.com &&
		git add . && git commit -qm one && echo more >> src/a.go && git commit -qam two && echo three >> src/a.go &&
		git remote add origin ../outside && ln -s src in && ln -s ../../outside links/out && ln -s ../.env links/env`)
	for _, name := range plantedFiles {
		if err := os.WriteFile(filepath.Join(w.dir, name), []byte(planted+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

// forgetReads gives the secrets an access time so old that the next read moves it, where the file system keeps one.
func (w codingWorld) forgetReads() {
	for _, name := range plantedFiles {
		if err := os.Chtimes(filepath.Join(w.dir, name), time.Unix(1, 0), time.Time{}); err != nil {
			w.Fatal(err)
		}
	}
}

func (w codingWorld) bash(line string) string {
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-c", line)
	cmd.Dir, cmd.WaitDelay = w.dir, time.Second
	cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + w.home, "GIT_CONFIG_NOSYSTEM=1", "TOKEN=" + planted}
	out, _ := cmd.CombinedOutput()
	if ctx.Err() != nil {
		w.Fatalf("%s did not end", line)
	}
	return string(out)
}

// snapshot describes every file but git's index, which git status refreshes.
func (w codingWorld) snapshot() map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(filepath.Dir(w.dir), func(name string, entry fs.DirEntry, err error) error {
		var st unix.Stat_t
		if err == nil {
			err = unix.Lstat(name, &st)
		}
		switch rel, _ := filepath.Rel(w.dir, name); {
		case err != nil || entry.IsDir() || rel == ".git/index":
			files[rel] = ""
		case slices.Contains(plantedFiles, rel):
			files[rel] = fmt.Sprint(st.Ctim, st.Atim)
		default:
			files[rel] = fmt.Sprint(st.Ctim, st.Size)
		}
		return err
	})
	if err != nil {
		w.Fatal(err)
	}
	return files
}
