package hook

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"approvalbot/core/policy"
)

// refusePrompts refuses a command that leaves a shell or an interpreter waiting for input:
// allowing it would allow whatever the model types into it later, which no hook is told of.
func refusePrompts(text string) error {
	if program := findPrompt(text, 0); program != "" {
		return fmt.Errorf("%s would wait for input that nobody gets to approve; give it a script, or run each command by itself", program)
	}
	return nil
}

func findPrompt(text string, depth int) (program string) {
	// The parser recurses without limit, so long text is left to policy, whose parser is bounded.
	const longest = 16 << 10
	if depth > policy.MaxNesting || len(text) > longest {
		return ""
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return "" // policy asks about what cannot be parsed
	}
	piped := map[*syntax.Stmt]bool{}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.BinaryCmd:
			piped[node.Y] = node.Op == syntax.Pipe || node.Op == syntax.PipeAll
		case *syntax.Stmt:
			if piped[node] || slices.ContainsFunc(node.Redirs, feedsStdin) {
				return false
			}
		case *syntax.CallExpr:
			if program == "" {
				program = prompting(literals(node.Args), depth)
			}
		}
		return program == ""
	})
	return program
}

func feedsStdin(r *syntax.Redirect) bool {
	return (r.N == nil || r.N.Value == "0") &&
		slices.Contains([]syntax.RedirOperator{syntax.RdrIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc}, r.Op)
}

// literals removes quotes, and leaves a $ for whatever only the shell can know.
func literals(words []*syntax.Word) []string {
	args := make([]string, len(words))
	for i, word := range words {
		var text strings.Builder
		syntax.Walk(word, func(node syntax.Node) bool {
			switch node := node.(type) {
			case nil, *syntax.Word, *syntax.DblQuoted:
				return true
			case *syntax.Lit:
				text.WriteString(strings.ReplaceAll(node.Value, `\`, ""))
			case *syntax.SglQuoted:
				text.WriteString(node.Value)
			default:
				text.WriteByte('$')
			}
			return false
		})
		args[i] = text.String()
	}
	return args
}

func prompting(args []string, depth int) string {
	wrapped := false
	for i, arg := range args {
		name := path.Base(arg)
		switch strings.TrimRight(name, "0123456789.") {
		case "sh", "ash", "bash", "dash", "ksh", "zsh", "fish":
			return shellPrompt(name, args[i+1:], depth)
		case "python", "ipython", "node", "deno", "perl", "ruby", "irb", "lua", "pwsh":
			if rest := args[i+1:]; len(rest) == 0 || slices.Contains([]string{"-", "-i", "-q", "--interactive"}, rest[0]) {
				return name
			}
			return ""
		case "env", "exec", "nice", "nohup", "setsid", "stdbuf", "timeout", "sudo", "doas", "busybox", "toybox":
			wrapped = true
		default:
			// A wrapper's own arguments are flags, assignments and numbers.
			if !wrapped || arg == "" || !strings.Contains(arg, "=") && !strings.ContainsAny(arg[:1], "-0123456789") {
				return ""
			}
		}
	}
	return ""
}

func shellPrompt(name string, args []string, depth int) string {
	flags := ""
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--version" || arg == "--help":
			return ""
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-"):
			if flags += arg; strings.HasSuffix(arg, "o") {
				i++ // the option's name
			}
		case strings.Contains(flags, "c"):
			return findPrompt(arg, depth+1)
		case strings.Contains(flags, "s") || arg == "/dev/stdin" || arg == "/dev/tty":
			return name
		default:
			return ""
		}
	}
	return name
}
