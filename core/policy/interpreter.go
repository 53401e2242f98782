package policy

import (
	"slices"
	"strings"
)

// interpreter says how a runtime's flags lead up to the code that it runs. Each field is a list of flags,
// with a space on both sides of each.
type interpreter struct {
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
	python = interpreter{
		inline: " -c ", stdin: " -i ", module: " -m ", value: " -W -X --check-hash-based-pycs ",
		plain: " -b -B -d -E -I -O -P -q -R -s -S -u -v -x ", info: " -V -h ",
	}
	node = interpreter{
		inline: " -e -p --eval --print ", stdin: " -i --interactive ", module: " --test --run ",
		loader: " -r --require --import --loader --experimental-loader --preload --env-file --config --import-map ",
		value:  " -C --conditions --input-type --max-old-space-size --stack-size --title --unhandled-rejections ",
		plain: " -c --check --no-warnings --no-deprecation --trace-warnings --trace-uncaught --enable-source-maps --expose-gc " +
			"--experimental-strip-types --experimental-vm-modules -A --allow-all --allow-read --allow-write --allow-net --allow-env ",
		info: " -v -h ",
	}
	perl = interpreter{
		inline: " -e -E -F -d ", loader: " -M -m -I ", rest: " -i -C ",
		plain: " -a -c -l -n -p -s -t -T -w -W -X -0 -1 -2 -3 -4 -5 -6 -7 ", info: " -v -V -h ",
	}
	ruby = interpreter{
		inline: " -e ", loader: " -r -I -C ", value: " -E ", rest: " -i -W -F ", plain: " -a -c -d -l -n -p -w --yjit ", info: " -v -h ",
	}
	php   = interpreter{inline: " -r -B -R -E --run ", stdin: " -a ", module: " -S ", loader: " -d -c -z ", plain: " -f -l -n -q ", info: " -v -h -i -m "}
	shell = interpreter{
		inline: " -c -C --command -Command -command -EncodedCommand ", stdin: " -s -i ", loader: " --rcfile --init-file ", value: " -o -O ",
		plain: " -e -u -x -v -n -l -f --login --noprofile --norc --posix -File -NoProfile ",
	}
	java  = interpreter{loader: " -cp -classpath --class-path ", rest: " -D -X ", plain: " -jar -ea ", info: " -version "}
	other = interpreter{inline: " -e -E --eval --print ", stdin: " -i ", loader: " -l -L --load ", plain: " --vanilla ", info: " -v "}
)

// interpreterNamed knows a runtime by its name, with or without a version: python3.12.
func interpreterNamed(name string) *interpreter {
	for i := range len(name) {
		if '0' <= name[i] && name[i] <= '9' {
			name = strings.TrimSuffix(name[:i], "-")
			break
		}
	}
	switch strings.ToLower(name) {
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

func listed(flags, flag string) bool {
	return !strings.Contains(flag, " ") && strings.Contains(flags, " "+flag+" ")
}

// form is how a call comes by its code.
type form uint8

const (
	noCode    form = iota
	oneFile        // a script that is pinned
	byName         // a module or a package script
	unclear        // several files, or one that cannot be pinned
	inArgs         // python -c
	fromInput      // python < x
)

// read returns the form of a call with these arguments and, if it has one, its script.
func (in *interpreter) read(args []word) (form, *word) {
	result := oneFile
	for i := 0; i < len(args); i++ {
		arg := args[i].text
		switch {
		case arg == "-" || arg == "/dev/stdin" || strings.HasPrefix(arg, "/dev/fd/") || strings.HasPrefix(arg, "/proc/"):
			return fromInput, nil
		case args[i].expands&^homed != 0 && (args[i].pattern == "" || strings.ContainsAny(args[i].pattern[:1], "-*?[{")):
			return inArgs, nil // it could become any flag
		case arg == "--" && i+1 < len(args) && args[i+1].text != "-":
			return result, &args[i+1]
		case !strings.HasPrefix(arg, "-"):
			if result == unclear && slices.ContainsFunc(args[i:], in.looksInline) {
				return inArgs, nil // this word may have been an unknown flag's value
			}
			return result, &args[i]
		}
		for flag, value := in.split(arg); flag != ""; {
			takesValue := listed(in.loader, flag) || listed(in.value, flag) || listed(in.module, flag)
			if takesValue && value == "" && i+1 < len(args) && !strings.HasPrefix(args[i+1].text, "-") {
				i++
				value = args[i].text
			}
			switch {
			case listed(in.inline, flag):
				return inArgs, nil
			case listed(in.stdin, flag):
				return fromInput, nil
			case listed(in.module, flag):
				if slices.Contains([]string{"timeit", "code", "pdb", "asyncio"}, value) || in != &python && slices.ContainsFunc(args[i:], in.looksInline) {
					return inArgs, nil
				}
				return byName, nil
			case listed(in.loader, flag):
				if result = unclear; strings.ContainsAny(value, " ;(\n") || strings.HasPrefix(value, "data:") {
					return inArgs, nil
				}
			case len(args) == 1 && (flag == "--version" || flag == "--help" || listed(in.info, flag) && strings.Trim(value, "V") == ""):
				return noCode, nil
			case !takesValue && !listed(in.rest, flag) && !listed(in.plain, flag):
				result = unclear
			}
			if takesValue || listed(in.rest, flag) || len(flag) > 2 || value == "" {
				break
			}
			flag, value = "-"+value[:1], value[1:]
		}
	}
	return fromInput, nil
}

// split parts a word into its first flag and what follows it.
func (in *interpreter) split(arg string) (flag, rest string) {
	if strings.HasPrefix(arg, "--") {
		flag, rest, _ = strings.Cut(arg, "=")
		return flag, rest
	}
	if len(arg) > 2 && (listed(in.inline, arg) || listed(in.loader, arg) || listed(in.plain, arg) || listed(in.info, arg)) {
		return arg, ""
	}
	return arg[:2], arg[2:]
}

func (in *interpreter) looksInline(w word) bool {
	if len(w.text) < 2 || w.text[0] != '-' {
		return false
	}
	flag, _ := in.split(w.text)
	return listed(in.inline, flag) || w.text[1] != '-' && listed(in.inline, "-"+w.text[len(w.text)-1:])
}

func isAwk(name string) bool {
	return name == "awk" || name == "gawk" || name == "mawk" || name == "nawk" || name == "original-awk"
}

func isSed(name string) bool { return name == "sed" || name == "gsed" }

// toolRunsCode reports whether a program that is no runtime is given code, or a command, in its arguments.
func toolRunsCode(name string, args []word) bool {
	has := func(match func(string) bool) bool {
		return slices.ContainsFunc(args, func(w word) bool { return match(w.text) })
	}
	long := func(arg, flag string) bool {
		arg, _, _ = strings.Cut(arg, "=")
		return len(arg) > 2 && strings.HasPrefix(flag, arg)
	}
	short := func(arg, letters string) bool {
		return len(arg) > 1 && arg[0] == '-' && arg[1] != '-' && strings.ContainsAny(arg, letters)
	}
	couldBeFlag := func(w word) bool { return w.expands&(variable|braced) != 0 }
	switch {
	case len(args) == 1 && (args[0].text == "--version" || args[0].text == "--help"):
		return false
	case isAwk(name) || isSed(name):
		return !fromProgramFile(args) || slices.ContainsFunc(args, couldBeFlag) || has(func(arg string) bool {
			return short(arg, "e") && !strings.HasPrefix(arg, "-f") || long(arg, "--expression") || long(arg, "--source")
		})
	case name == "find":
		return has(findStarts) || slices.ContainsFunc(args, couldBeFlag)
	case name == "make" || name == "gmake":
		return has(func(arg string) bool { return short(arg, "E") || long(arg, "--eval") })
	}
	return name == "xargs" || name == "parallel"
}

// fromProgramFile reports whether awk or sed is given -f before any word that would be its program.
func fromProgramFile(args []word) bool {
	for i := 0; i < len(args); i++ {
		switch arg := args[i].text; {
		case arg == "-F" || arg == "-v" || arg == "-l":
			i++
		case !strings.HasPrefix(arg, "-") || arg == "--":
			return false
		case arg == "-f" || arg == "-nf" || arg == "--file":
			return i+1 < len(args) && args[i+1].text != "-" && !strings.HasPrefix(args[i+1].text, "/dev/")
		case strings.HasPrefix(arg, "-f") || strings.HasPrefix(arg, "--file="):
			return !strings.HasSuffix(arg, "-") && !strings.Contains(arg, "/dev/")
		}
	}
	return false
}
