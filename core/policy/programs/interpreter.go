package programs

import (
	"slices"
	"strings"
)

// Interpreter says how a runtime's flags lead up to the code that it runs. Each field is a list of flags.
type Interpreter struct {
	inline string // the code is in the arguments
	stdin  string // it reads code from standard input
	module string // it finds the code by a name
	loader string // it loads more code first; takes a value
	value  string // harmless, and takes a value
	rest   string // harmless, and takes what is left of its word
	plain  string // harmless
	info   string // it prints something and runs nothing
}

var (
	python = Interpreter{
		inline: "-c", stdin: "-i", module: "-m", value: "-W -X --check-hash-based-pycs",
		plain: "-b -B -d -E -I -O -P -q -R -s -S -u -v -x", info: "-V -h",
	}
	node = Interpreter{
		inline: "-e -p --eval --print", stdin: "-i --interactive", module: "--test --run",
		loader: "-r --require --import --loader --experimental-loader --preload --env-file --config --import-map",
		value:  "-C --conditions --input-type --max-old-space-size --stack-size --title --unhandled-rejections",
		plain: `-c --check --no-warnings --no-deprecation --trace-warnings --trace-uncaught --enable-source-maps --expose-gc
			--experimental-strip-types --experimental-vm-modules -A --allow-all --allow-read --allow-write --allow-net --allow-env`,
		info: "-v -h",
	}
	perl = Interpreter{
		inline: "-e -E -F -d", loader: "-M -m -I", rest: "-i -C",
		plain: "-a -c -l -n -p -s -t -T -w -W -X -0 -1 -2 -3 -4 -5 -6 -7", info: "-v -V -h",
	}
	ruby  = Interpreter{inline: "-e", loader: "-r -I -C", value: "-E", rest: "-i -W -F", plain: "-a -c -d -l -n -p -w --yjit", info: "-v -h"}
	php   = Interpreter{inline: "-r -B -R -E --run", stdin: "-a", module: "-S", loader: "-d -c -z", plain: "-f -l -n -q", info: "-v -h -i -m"}
	shell = Interpreter{
		inline: "-c -C --command -Command -command -EncodedCommand", stdin: "-s -i", loader: "--rcfile --init-file", value: "-o -O",
		plain: "-e -u -x -v -n -l -f --login --noprofile --norc --posix -File -NoProfile",
	}
	java  = Interpreter{loader: "-cp -classpath --class-path", rest: "-D -X", plain: "-jar -ea", info: "-version"}
	other = Interpreter{inline: "-e -E --eval --print", stdin: "-i", loader: "-l -L --load", plain: "--vanilla", info: "-v"}
)

// InterpreterNamed knows a runtime by its name, with or without a version: python3.12. It returns nil for any other.
func InterpreterNamed(name string) *Interpreter {
	switch strings.ToLower(unversioned(name)) {
	case "python", "pypy", "pythonw", "ipython":
		return &python
	case "node", "nodejs", "tsx", "ts-node", "bun", "deno", "jiti", "vite-node":
		return &node
	case "perl":
		return &perl
	case "ruby", "jruby", "irb":
		return &ruby
	case "php":
		return &php
	case "sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "rbash", "fish", "csh", "tcsh", "pwsh", "powershell":
		return &shell
	case "java":
		return &java
	case "lua", "luajit", "r", "rscript", "julia", "osascript", "tclsh", "elixir", "groovy":
		return &other
	}
	return nil
}

// unversioned cuts a name at its first digit.
func unversioned(name string) string {
	if i := strings.IndexAny(name, "0123456789"); i >= 0 {
		return strings.TrimSuffix(name[:i], "-")
	}
	return name
}

// IsShell reports whether a program is a shell of any syntax.
func IsShell(name string) bool { return InterpreterNamed(name) == &shell }

// Form is how a call comes by its code. A later form is less certain than an earlier one.
type Form uint8

// The forms.
const (
	NoCode    Form = iota
	OneFile        // one script
	ByName         // a module or a package script
	Unclear        // several files, or one that cannot be told
	InArgs         // python -c
	FromInput      // python < x
)

// Read returns the form of a call and the index of its script, or -1. couldBeFlag reports whether the shell may
// expand an argument to any flag; nil means that all are literal.
func (in *Interpreter) Read(args []string, couldBeFlag func(i int) bool) (form Form, script int) {
	form = OneFile
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg == "-" || arg == "/dev/stdin" || strings.HasPrefix(arg, "/dev/fd/") || strings.HasPrefix(arg, "/proc/"):
			return FromInput, -1
		case couldBeFlag != nil && couldBeFlag(i):
			return InArgs, -1
		case arg == "--" && i+1 < len(args) && args[i+1] != "-":
			return form, i + 1
		case !strings.HasPrefix(arg, "-"):
			if form == Unclear && slices.ContainsFunc(args[i:], in.looksInline) {
				return InArgs, -1 // this word may have been an unknown flag's value
			}
			return form, i
		}
		for flag, value := in.split(arg); flag != ""; {
			takesValue := listed(in.loader, flag) || listed(in.value, flag) || listed(in.module, flag)
			if takesValue && value == "" && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
				i++
				value = args[i]
			}
			switch {
			case listed(in.inline, flag):
				return InArgs, -1
			case listed(in.stdin, flag):
				return FromInput, -1
			case listed(in.module, flag):
				if listed("timeit code pdb asyncio", value) || in != &python && slices.ContainsFunc(args[i:], in.looksInline) {
					return InArgs, -1
				}
				return ByName, -1
			case listed(in.loader, flag):
				if strings.ContainsAny(value, " ;(\n") || strings.HasPrefix(value, "data:") {
					return InArgs, -1
				}
				form = Unclear
			case len(args) == 1 && (flag == "--version" || flag == "--help" || listed(in.info, flag) && strings.Trim(value, "V") == ""):
				return NoCode, -1
			case !takesValue && !listed(in.rest, flag) && !listed(in.plain, flag):
				form = Unclear
			}
			if takesValue || listed(in.rest, flag) || len(flag) > 2 || value == "" {
				break
			}
			flag, value = "-"+value[:1], value[1:]
		}
	}
	return FromInput, -1
}

// split parts a word into its first flag and what follows it.
func (in *Interpreter) split(arg string) (flag, rest string) {
	if strings.HasPrefix(arg, "--") {
		flag, rest, _ = strings.Cut(arg, "=")
		return flag, rest
	}
	if len(arg) > 2 && (listed(in.inline, arg) || listed(in.loader, arg) || listed(in.plain, arg) || listed(in.info, arg)) {
		return arg, ""
	}
	return arg[:2], arg[2:]
}

func (in *Interpreter) looksInline(arg string) bool {
	if !isOption(arg) {
		return false
	}
	flag, _ := in.split(arg)
	return listed(in.inline, flag) || arg[1] != '-' && listed(in.inline, "-"+arg[len(arg)-1:])
}

// LooksInline reports whether an argument could give inline code to Node or Python.
func LooksInline(arg string) bool { return node.looksInline(arg) || python.looksInline(arg) }

// IsAwk reports whether a program is an awk.
func IsAwk(name string) bool { return listed("awk gawk mawk nawk original-awk", name) }

// IsSed reports whether a program is a sed.
func IsSed(name string) bool { return name == "sed" || name == "gsed" }

// ToolRunsCode reports whether a program that is no runtime is given code, or a command, in its arguments.
// anyCouldBeFlag says that the shell may expand one of them to any flag.
func ToolRunsCode(name string, args []string, anyCouldBeFlag bool) bool {
	long := func(arg, flag string) bool {
		arg, _, _ = strings.Cut(arg, "=")
		return len(arg) > 2 && strings.HasPrefix(flag, arg)
	}
	short := func(arg, letter string) bool { return isOption(arg) && arg[1] != '-' && strings.Contains(arg, letter) }
	switch {
	case len(args) == 1 && (args[0] == "--version" || args[0] == "--help"):
		return false
	case IsAwk(name) || IsSed(name):
		return anyCouldBeFlag || !fromProgramFile(args) || slices.ContainsFunc(args, func(arg string) bool {
			return short(arg, "e") && !strings.HasPrefix(arg, "-f") || long(arg, "--expression") || long(arg, "--source")
		})
	case name == "find":
		return anyCouldBeFlag || slices.ContainsFunc(args, FindStarts)
	case name == "make" || name == "gmake":
		return slices.ContainsFunc(args, func(arg string) bool { return short(arg, "E") || long(arg, "--eval") })
	}
	return name == "xargs" || name == "parallel"
}

// fromProgramFile reports whether awk or sed is given -f before any word that would be its program.
func fromProgramFile(args []string) bool {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-F" || arg == "-v" || arg == "-l":
			i++
		case !strings.HasPrefix(arg, "-") || arg == "--":
			return false
		case arg == "-f" || arg == "-nf" || arg == "--file":
			return i+1 < len(args) && args[i+1] != "-" && !strings.HasPrefix(args[i+1], "/dev/")
		case strings.HasPrefix(arg, "-f") || strings.HasPrefix(arg, "--file="):
			return !strings.HasSuffix(arg, "-") && !strings.Contains(arg, "/dev/")
		}
	}
	return false
}
