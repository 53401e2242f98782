package programs

import (
	"slices"
	"strings"
)

// Packaged says which code a package manager runs. The zero value runs none but the manager's own.
type Packaged struct {
	// Args are the indexes of the program that it starts and of that program's arguments, if it starts one by name.
	Args []int
	// Node means that the program is looked for in node_modules first.
	Node bool
	// Otherwise Form and Why say how it comes by code that cannot be followed.
	Form Form
	Why  string
}

// ReadPackaged reads the arguments of npx, uv run and their kind. literal reports whether the shell passes one on as it is.
func ReadPackaged(name string, args []string, literal func(i int) bool) Packaged {
	script := Packaged{Form: ByName, Why: "it runs a package script"}
	node := !listed("uv uvx poetry pipenv bundle", name)
	rest := make([]int, len(args))
	for i := range rest {
		rest[i] = i
	}
	if !strings.HasSuffix(name, "x") {
		sub := slices.IndexFunc(rest, func(i int) bool {
			return listed("exec x dlx node run run-script rum urn test t tst start stop restart", args[i]) ||
				!literal(i) || ManagesPackages(args[i]) && !listed("lint fmt", args[i])
		})
		switch {
		case sub < 0 && listed("pnpm yarn", name) && slices.ContainsFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }):
			return script
		case sub < 0 || ManagesPackages(args[sub]):
			return Packaged{}
		case node && args[sub] == "node":
			// pnpm node: the subcommand is the program.
		case !node || listed("exec x dlx", args[sub]):
			rest = slices.Delete(rest, sub, sub+1)
		default:
			return script
		}
	}
	for len(rest) > 0 && listed("-- -y --yes --no --no-install -q --quiet --silent", args[rest[0]]) {
		rest = rest[1:]
	}
	inline := func(i int) bool {
		return strings.HasPrefix(args[i], "--call") || args[i] == "--shell-mode" || LooksInline(args[i])
	}
	switch {
	case len(rest) == 0:
		return Packaged{Form: FromInput, Why: "it opens a shell"}
	case len(rest) == 1 && listed("--version --help", args[rest[0]]):
		return Packaged{}
	case literal(rest[0]) && !strings.HasPrefix(args[rest[0]], "-"):
		if len(rest) > 1 && args[rest[1]] == "--" {
			rest = slices.Delete(rest, 1, 2)
		}
		return Packaged{Args: rest, Node: node}
	case slices.ContainsFunc(rest, inline):
		return Packaged{Form: InArgs, Why: InArgs.Why()}
	}
	return Packaged{Form: Unclear, Why: "its flags choose which code runs"}
}

// ReadRuntimeCommand reads the subcommand of a runtime that manages packages too. If settled is false, the
// arguments from skip on are those of a plain interpreter.
func ReadRuntimeCommand(name string, args []string) (code Packaged, skip int, settled bool) {
	switch {
	case !listed("deno bun", name) || len(args) == 0:
	case args[0] == "run":
		skip = 1
	case listed("eval repl exec", args[0]):
		return Packaged{Form: InArgs, Why: InArgs.Why()}, 0, true
	case listed("test task x", args[0]):
		return Packaged{Form: ByName, Why: "it runs a package's scripts"}, 0, true
	default:
		settled = ManagesPackages(args[0])
	}
	return Packaged{}, skip, settled
}

// Why says why an interpreter's code of this form cannot be pinned. It is empty for one file, and for no code.
func (f Form) Why() string {
	return [...]string{
		ByName: "it finds its code by a module's name", Unclear: "its flags may load more code than one file",
		InArgs: "its code is given inline", FromInput: "it reads its code from standard input",
	}[f]
}
