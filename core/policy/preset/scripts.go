package preset

import (
	"slices"
	"strings"

	"approvalbot/core/policy/argv"
	"approvalbot/core/policy/programs"
)

// scriptProfiles are the programs that take a program of their own, which has to be read too.
func scriptProfiles() []profile {
	return []profile{{
		names: "sed", grammar: sedFiles,
		bools:  "-n -E -r -s -u -z --quiet --silent --regexp-extended --separate --unbuffered --null-data --sandbox --version",
		values: "-e --expression",
		accept: []string{"-n 10,20p a", "-n -e /a/,/b/p -e $= a", "-E s/a|b/w/g"},
		refuse: []string{"-i s/a/b/ a", "-ni p a", "-n p a -i", "-f script a", "-n wout a", "s/a/b/e", "-e p -e 1rb", "wout -e p"},
	}, {
		names: "awk,gawk,mawk,nawk", grammar: awkFiles,
		values: "-F -v",
		accept: []string{"{print$1} a", "-F: NR>=5&&NR<9", "/a|b/{print(NR>=2||$1)}"},
		refuse: []string{
			"-f script", "-i inplace 1 a", `{print>"a"}`, `{print>>"a"}`, `{print|"sh"}`, `{system("id")}`, `{getline<"a"}`,
			`BEGIN{ARGV[1]="a"}1`, `{print(ENVIRON["A"])}`, `@load"a"`, "{sys\\\ntem(1)}",
		},
	}, {
		names: "jq", grammar: jqFiles,
		bools: `-r -c -n -s -e -j -a -S -C -M -R -f --raw-output --compact-output --null-input --slurp --exit-status
			--join-output --ascii-output --sort-keys --color-output --monochrome-output --raw-input --tab --stream --seq
			--unbuffered --version`,
		values: "--indent --arg --argjson",
		accept: []string{"-r .a.env a", "-rf filter.jq a", "--arg k v .[$k] a"},
		refuse: []string{"-n env", "-n $ENV.A", `"\(env)"`, `include"a";.`, "--rawfile k a .", "-L lib .", "--arg k -r env", "-f *.jq"},
	}}
}

func sedFiles(c *invocation) *Refusal {
	scripts, files := c.operands[:min(1, len(c.operands))], c.afterFirst()
	if c.has("-e", "--expression") {
		scripts, files = nil, c.operands
		for _, t := range c.flags {
			if t.Flag != "-e" && t.Flag != "--expression" {
				continue
			}
			if c.late(t) {
				return refuse(t.Index, "BSD sed takes the operand before "+t.Flag+" for its script")
			}
			scripts = append(scripts, t)
		}
	}
	for _, t := range scripts {
		if !sedPrints(t.Value) {
			return refuse(t.Index, "this sed script may do more than print")
		}
	}
	c.files(files, Content)
	return nil
}

func awkFiles(c *invocation) *Refusal {
	if len(c.operands) > 0 && !awkPrints(c.operands[0].Value) {
		return refuse(c.operands[0].Index, "this awk program may do more than print")
	}
	c.files(c.afterFirst(), Content)
	return nil
}

// awkPrints looks at raw text, strings and patterns included, so that it need not agree with any awk on
// where they end. Output is redirected only by a > or | that follows a print.
func awkPrints(program string) bool {
	if programs.ContainsAny(program, "system", "getline", "extension", "ENVIRON", "ARGV", "SYMTAB", "@", "\\\n", "\r") {
		return false
	}
	_, rest, _ := strings.Cut(program, "print")
	return strings.Count(rest, ">") == strings.Count(rest, ">=") && strings.Count(rest, "|") == 2*strings.Count(rest, "||")
}

func jqFiles(c *invocation) *Refusal {
	// --arg NAME VALUE: the scanner took VALUE for an operand.
	values := map[int]bool{}
	for _, t := range c.flags {
		if t.Flag == "--arg" || t.Flag == "--argjson" {
			if t.Index+1 == len(c.texts) || !c.detached(t) || strings.HasPrefix(c.texts[t.Index+1], "-") {
				return refuse(t.Index, t.Flag+" needs a name and a value")
			}
			values[t.Index+1] = true
		}
	}
	c.operands = slices.DeleteFunc(c.operands, func(t argv.Token) bool { return values[t.Index] })
	if len(c.operands) == 0 {
		return nil
	}
	switch first := c.operands[0]; {
	case !c.has("-f"):
		if !jqIsClosed(first.Value) {
			return refuse(first.Index, "this jq filter "+jqOpen)
		}
	case c.args[first.Index].Glob:
		return refuse(first.Index, "-f needs exactly one file")
	default:
		c.read(first.Index, filter)
	}
	c.files(c.afterFirst(), Content)
	return nil
}

const jqOpen = "may read the environment or load a module"

// jqIsClosed reports whether a filter sees only its input. jq cannot write or launch anything.
func jqIsClosed(filter string) bool {
	for word := range strings.FieldsFuncSeq(filter, func(r rune) bool {
		return r != '.' && r != '_' && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}) {
		// What follows a dot is a field's name.
		switch name, _, _ := strings.Cut(word, "."); name {
		case "env", "ENV", "import", "include", "modulemeta":
			return false
		}
	}
	return true
}
