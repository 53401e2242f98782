package pathname

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree returns a folder of awkward names and links, deep enough that no pattern leaves the test's own.
func tree(t *testing.T) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	root += "/1/2/3/4"
	must(t, os.MkdirAll(root+"/a/b", 0o700))
	for name := range strings.FieldsSeq(`b ab .a [a] ] - ! * é aé \ a/a a/.b a/b/a`) {
		must(t, os.WriteFile(root+"/"+name, nil, 0o600))
	}
	for name, target := range map[string]string{"l": "a/b", "a/l": root + "/l", "a/b/l": "../..", "loop": "loop", "gone": "nowhere"} {
		must(t, os.Symlink(target, root+"/"+name))
	}
	return root
}

func look(name string) (Kind, string, error) {
	var st unix.Stat_t
	if err := unix.Lstat(name, &st); errors.Is(err, unix.ENOENT) {
		return Missing, "", nil
	} else if err != nil {
		return Missing, "", err
	}
	target, _ := os.Readlink(name)
	return KindOf(&st), target, nil
}

func random(r *rand.Rand, pieces, separator string, most int) string {
	from := strings.Split(pieces, " ")
	parts := make([]string, 1+r.IntN(most))
	for i := range parts {
		parts[i] = from[r.IntN(len(from))]
	}
	return strings.Join(parts, separator)
}

func TestResolveArrivesWhereTheKernelDoes(t *testing.T) {
	root, r := tree(t), rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		name := "./" + random(r, "a a b l l .. .  loop gone", "/", 5)
		resolved, found, _ := Resolve(root, name, look)
		want, err := os.Stat(root + "/" + name)
		if found != (err == nil) {
			t.Fatalf("%s: found is %v, and the kernel says %v", name, found, err)
		}
		if got, _ := os.Lstat(resolved); found && (!os.SameFile(got, want) || path.Clean(resolved) != resolved) {
			t.Fatalf("%s: got %s", name, resolved)
		}
	}
	if _, _, err := Resolve(root, "loop/a", look); !errors.Is(err, ErrLoop) {
		t.Errorf("a loop: got %v", err)
	}
}

func TestAGlobFindsAllThatRealShellsDo(t *testing.T) {
	root, r := tree(t), rand.New(rand.NewPCG(3, 4))
	patterns := make([]string, 1000)
	var script strings.Builder
	for i := range patterns {
		patterns[i] = "./" + random(r, `* * ? ? a b l . / / [ ] ! ^ - é \* \[ \] \\ [a] [!a] [a-z] [[:alpha:]] [[=a=]] [[.a.]] []a]`, "", 5)
		script.WriteString("echo; printf '%s ' " + patterns[i] + "\n")
	}
	for _, shell := range [][2]string{{"bash", "C"}, {"bash", "C.UTF-8"}, {"sh", "C"}} {
		cmd := exec.Command(shell[0])
		cmd.Dir, cmd.Env, cmd.Stdin = root, []string{"LC_ALL=" + shell[1]}, strings.NewReader(script.String())
		out, err := cmd.Output()
		must(t, err)
		for i, line := range strings.Split(string(out), "\n")[1:] {
			found := map[string]bool{path.Clean(Unescape(patterns[i])): true}
			glob := Glob{
				Open: func(dir, folder string) (string, []Entry, error) {
					dir, _, _ = Resolve(dir, folder, look)
					entries, _ := ReadDir(dir, -1)
					return dir, entries, nil
				},
				Visit: func(m Match) error {
					found[path.Clean(m.Folder+m.Name)] = true
					return nil
				},
			}
			must(t, glob.Expand(root, patterns[i]))
			for name := range strings.FieldsSeq(line) {
				if !found[path.Clean(name)] {
					t.Errorf("%v makes %s of %s, which is not among %v", shell, name, patterns[i], found)
				}
			}
		}
	}
}
