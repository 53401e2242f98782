// Package safebin checks that a call of one of tools.exec.safeBins can read nothing but its standard input.
// It goes by the arguments alone, and refuses every flag that it does not know.
package safebin

import (
	"slices"
	"strings"
	"sync"

	"approvalbot/core/policy/argv"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

var defaultSafeBins = []string{"cut", "uniq", "head", "tail", "tr", "wc"}

// Filter is a compiled safe-bin profile.
type Filter struct {
	flags    argv.Spec
	min, max int
	// builtIn means that no operand or value of this program is ever opened as a file.
	builtIn bool
	// accepts and refuses are example arguments, which the tests hold the profile to.
	accepts, refuses []string
}

// flags are a filter's flags from the table, with further switches and options that take a value, and those that are denied.
func flags(name, switches, values, denied string) argv.Spec {
	spec := programs.FilterFlags(name)
	spec.Bool = append(spec.Bool, strings.Fields(switches)...)
	spec.Value = append(spec.Value, strings.Fields(values)...)
	spec.Denied = strings.Fields(denied)
	return spec
}

var builtInFilters = sync.OnceValue(func() map[string]Filter {
	return map[string]Filter{
		"cut": {
			flags:   flags("cut", "--help --version", "", ""),
			accepts: []string{"-d: -f1", "-d / -f2", "--complement -c1-3"},
			refuses: []string{"-f1 notes.txt", "--c 1"},
		},
		"uniq": {
			flags:   flags("uniq", "--help --version", "", ""),
			accepts: []string{"-c", "-f 1 -i", "--group=both"},
			refuses: []string{"- out.txt", "--group notes.txt"},
		},
		"head": {
			flags:   flags("head", "", "", ""),
			accepts: []string{"-20", "-n -3", "--lin=5"},
			refuses: []string{"-5 notes.txt", "-n"},
		},
		"tail": {
			flags:   flags("tail", "", "", "--follow --retry -F -f"),
			accepts: []string{"-n +2", "-5"},
			refuses: []string{"-f", "-5f", "--fol", "--pid=1"},
		},
		"tr": {
			flags:   flags("tr", "", "", ""),
			min:     1,
			max:     2,
			accepts: []string{"a-z A-Z", "-d x", "/ _", ". _"},
			refuses: []string{"a b notes.txt", "-d /etc/passwd", "-d"},
		},
		"wc": {
			flags:   flags("wc", "", "", "--files0-from"),
			accepts: []string{"-lw", "-l -"},
			refuses: []string{"notes.txt", "--files0=list", "-- -l"},
		},
		"grep": {
			flags:   flags("grep", "", "--context", "--dereference-recursive --directories --exclude-from --file --recursive -R -d -f -r"),
			accepts: []string{"-e todo", "-ive a/b", "-m 3 --regexp=todo"},
			refuses: []string{"todo", "-e todo notes.txt", "-ir -e todo", "--re todo", "-e todo --color notes.txt"},
		},
		"sort": {
			flags:   flags("sort", "", "-S --buffer-size --parallel", "--compress-program --files0-from --output --random-source --temporary-directory -T -o"),
			accepts: []string{"-rn", "-t, -k2,2"},
			refuses: []string{"notes.txt", "-ro out", "--out=x", "--compress-program=sh"},
		},
	}
})

// Never reports whether a program has a language of its own, so that no check of its arguments shows that it only reads stdin.
func Never(name string) bool { return programs.IsAwk(name) || programs.IsSed(name) || name == "jq" }

// Filters compiles the safe bins. One that has no profile maps to nil.
func Filters(c setting.ExecConfig) map[string]*Filter {
	out := map[string]*Filter{}
	if c.SafeBins == nil {
		c.SafeBins = defaultSafeBins
	}
	for _, name := range c.SafeBins {
		builtIn, known := builtInFilters()[name]
		profile, custom := c.SafeBinProfiles[name]
		switch {
		case Never(name) || !known && !custom:
			out[name] = nil
		case custom:
			out[name] = &Filter{min: profile.MinPositional, max: profile.MaxPositional, flags: argv.Spec{
				Value:  profile.AllowedValueFlags,
				Denied: slices.Concat(profile.DeniedFlags, builtIn.flags.Denied),
			}}
		default:
			builtIn.builtIn = true
			out[name] = &builtIn
		}
	}
	return out
}

// Refuse returns the index of the argument at fault and what is wrong with it. The index is -1 if no one
// argument is, and the text is empty if they pass.
func (f *Filter) Refuse(args []shell.Word) (int, string) {
	if i := shell.FirstExpanding(args); i >= 0 {
		return i, "would be expanded by the shell"
	}
	operands := 0
	for token, fault := range f.flags.Scan(shell.Texts(args)) {
		if fault != "" {
			return token.Index, string(fault)
		}
		operand := token.Flag == ""
		if operand && token.Value == "-" && f.max == 0 && (f.builtIn || len(f.flags.Value) > 0) {
			continue // standard input
		}
		if operand {
			operands++
			if operands > f.max {
				return token.Index, "could be a file"
			}
		}
		if f.pathLike(token.Value, operand) {
			return token.Index, "looks like a path"
		}
	}
	if operands < f.min {
		return -1, "has too few operands"
	}
	return -1, ""
}

func (f *Filter) pathLike(s string, operand bool) bool {
	switch {
	case f.builtIn && len(s) < 2:
		return false // a delimiter
	case f.builtIn && !operand:
		return slices.ContainsFunc([]string{"/", "./", "../", "~/"}, func(start string) bool { return strings.HasPrefix(s, start) })
	}
	return strings.Contains(s, "/") || strings.HasPrefix(s, "~") || s == ".." || s == "." && operand
}
