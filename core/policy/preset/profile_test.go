package preset

import (
	"strings"
	"testing"
)

// words splits an example at spaces. A word with a * is an unquoted glob.
func words(line string) []Arg {
	var args []Arg
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ' ' }) {
		args = append(args, Arg{Text: word, Glob: strings.Contains(word, "*")})
	}
	return args
}

func checkLine(line string) (Use, *Refusal) {
	name, rest, _ := strings.Cut(line, " ")
	return Check(name, words(rest))
}

func TestProfilesKeepToTheirExamples(t *testing.T) {
	for i, table := range []map[string]*profile{profiles(), gitProfiles()} {
		prefix := []string{"", "git "}[i]
		for name, p := range table {
			if len(p.accept) == 0 || len(p.refuse) == 0 {
				t.Errorf("%s%s lacks examples", prefix, name)
			}
			for _, args := range p.accept {
				if _, r := checkLine(prefix + name + " " + args); r != nil {
					t.Errorf("%s%s %s: %s", prefix, name, args, r.Reason)
				}
			}
			for _, args := range p.refuse {
				if _, r := checkLine(prefix + name + " " + args); r == nil {
					t.Errorf("%s%s %s is accepted", prefix, name, args)
				}
			}
		}
	}
}

func TestRefusalPointsAtTheArgument(t *testing.T) {
	for line, want := range map[string]int{
		"sort -n -o a": 1, "git --no-pager log -3 --output=a": 3, "find . -name a -delete": 3, "sed -n -e p -e wa": 4, "rm a": -1,
	} {
		if _, r := checkLine(line); r == nil || r.Arg != want {
			t.Errorf("%s: %+v, want argument %d", line, r, want)
		}
	}
}

func TestCredentialsAreKnownByName(t *testing.T) {
	for name := range strings.FieldsSeq(`.env a/.ENV .env.local prod.env .env.bak .env~ a/../.env/ tls/server.key a.pem id_rsa
		/home/u/.ssh/config .ſsh/x .aws .config/gh/hosts.yml .npmrc secrets.yaml secrets/db.txt .docker/config.json a.tfstate.backup`) {
		if !Credential(name) {
			t.Errorf("%s is not a credential", name)
		}
	}
	for name := range strings.FieldsSeq(`.env.example env.py id_rsa.pub secrets.py keys.go credentials/tls.go config.json gh/a
		docs/secrets.md .openclaw/workspace/a .gitignore`) {
		if Credential(name) {
			t.Errorf("%s is a credential", name)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for name, p := range profiles() {
		f.Add(name + " " + p.accept[len(p.accept)-1])
	}
	for name, p := range gitProfiles() {
		f.Add("git " + name + " " + p.refuse[0])
	}
	f.Fuzz(func(t *testing.T, line string) {
		_, rest, _ := strings.Cut(line, " ")
		args := words(rest)
		use, r := checkLine(line)
		if r != nil {
			if r.Arg >= len(args) || r.Reason == "" {
				t.Fatalf("%+v for %d arguments", r, len(args))
			}
			return
		}
		judged := map[int]bool{}
		for _, read := range use.Reads {
			judged[read.Arg] = judged[read.Arg] || read.Glob
		}
		for i, a := range args {
			if a.Glob && !judged[i] {
				t.Fatalf("the glob %q is not judged", a.Text)
			}
		}
	})
}

func FuzzGitFiles(f *testing.F) {
	f.Add("[diff \"a\"]\n\ttextconv = sh\n")
	f.Add("DIRC\x00\x00\x00\x04\x00\x00\x00\x01" + strings.Repeat("\x00", 63) + "a\x00")
	f.Fuzz(func(t *testing.T, data string) {
		settings, _ := parseConfig(data)
		for _, s := range settings {
			if strings.ContainsAny(s.key+s.value, "\n") {
				t.Fatalf("%q spans lines", s)
			}
		}
		_ = readIndex([]byte(data), 20, func(e indexEntry) error {
			if strings.Contains("/"+e.name+"/", "/../") {
				t.Fatalf("%q leaves the work tree", e.name)
			}
			return nil
		})
	})
}
