package programs

import (
	"slices"
	"strings"

	"approvalbot/core/policy/argv"
)

// Wrapper is a program that starts the rest of its arguments unchanged, and whose options are all known.
type Wrapper struct {
	Flags argv.Spec
	// Operands counts its own, which come before the command.
	Operands int
	// LeavesFiles means that it creates a file, as flock does.
	LeavesFiles bool
	// SetsEnv means that its flags unset variables, and that NAME=value may come before the command.
	SetsEnv bool
	// TakesText means that -c and shell text may stand in place of the command.
	TakesText bool
}

// WrapperNamed returns a wrapper's description, or nil.
func WrapperNamed(name string) *Wrapper {
	flags := func(switches, values string) argv.Spec {
		return argv.Spec{Bool: strings.Fields(switches), Value: strings.Fields(values), Numbers: name == "nice", Exact: true}
	}
	switch name {
	case "env":
		return &Wrapper{SetsEnv: true, Flags: flags("", "-u --unset")}
	case "nice":
		return &Wrapper{Flags: flags("", "-n --adjustment")}
	case "nohup":
		return &Wrapper{LeavesFiles: true}
	case "stdbuf":
		return &Wrapper{Flags: flags("", "-i -o -e --input --output --error")}
	case "timeout":
		return &Wrapper{Operands: 1, Flags: flags("-v --verbose --foreground --preserve-status", "-k -s --kill-after --signal")}
	case "flock":
		return &Wrapper{Operands: 1, LeavesFiles: true, TakesText: true, Flags: flags(
			"-s -x -e -n -o -F --shared --exclusive --nb --nonblock --close --no-fork --verbose", "-w -E --wait --timeout --conflict-exit-code")}
	}
	return nil
}

// IsMultiplexer reports whether a program's first argument names the program that it acts as.
func IsMultiplexer(name string) bool { return name == "busybox" || name == "toybox" }

// Carries reports whether a program starts another that its arguments name.
func Carries(name string) bool {
	const carriers = `sudo doas su runuser pkexec xargs parallel setsid ionice chrt taskset time watch strace ltrace unshare nsenter
		chroot script caffeinate setpriv prlimit command builtin exec noglob nocorrect`
	return listed(carriers, name) || IsMultiplexer(name) || WrapperNamed(name) != nil
}

// CarrierTakesOperand reports whether a lock, a folder or a user comes before the command that a program carries.
func CarrierTakesOperand(name string) bool {
	return name == "flock" || name == "chroot" || name == "su"
}

// CarrierSwitch reports whether an option of a program that carries another is known to take no value.
func CarrierSwitch(name, option string) bool {
	return option == "--" || name == "sudo" && listed("-E -H -S -i -k -n --preserve-env", option) || name == "env" && option == "-i"
}

// FindStarts reports whether an argument of find is followed by a command.
func FindStarts(arg string) bool {
	return arg == "-exec" || arg == "-execdir" || arg == "-ok" || arg == "-okdir"
}

// IsPOSIXShell reports whether a program is a shell whose text can be read as POSIX or bash syntax.
func IsPOSIXShell(name string) bool {
	return name == "sh" || name == "bash" || name == "zsh" || name == "dash" || name == "ash"
}

// ShellText reads a POSIX shell's arguments. It returns the index of the text that -c is given, and the index of
// the last option that changes how the text is read. Each is -1 if there is none.
func ShellText(args []string) (text, odd int) {
	hasText, odd, i := false, -1, 0
	for ; i < len(args) && (isOption(args[i]) || len(args[i]) > 1 && args[i][0] == '+'); i++ {
		flag, flagAt := args[i], i
		if flag == "--" {
			i++
			break
		}
		short := flag[1] != '-'
		plain := flag == "--login" || flag == "--noprofile" || flag == "--norc"
		if short {
			hasText = hasText || strings.Contains(flag, "c")
			plain = flag[0] == '-' && strings.Trim(strings.TrimSuffix(flag[1:], "o"), "celux") == ""
		}
		if flag == "--rcfile" || flag == "--init-file" || short && strings.ContainsAny(flag, "oO") {
			i++
			plain = plain && i < len(args) && listed("pipefail errexit nounset", args[i])
		}
		if !plain {
			odd = flagAt
		}
	}
	if !hasText || i >= len(args) {
		return -1, odd
	}
	return i, odd
}

// Builtin says what a shell does itself when it meets a name.
type Builtin uint8

// The kinds of builtin.
const (
	NotBuiltin      Builtin = iota
	HarmlessBuiltin         // changes nothing but the folder
	TwinBuiltin             // does what the program of the same name does, given plain arguments
	StatefulBuiltin         // changes the shell or runs other text
)

// BuiltinKind knows the builtins of bash, dash and zsh that could be taken for a program or run one.
func BuiltinKind(name string) Builtin {
	switch name {
	case "cd", "pwd", "echo", "true", "false":
		return HarmlessBuiltin
	case "test", "[", "printf", "kill":
		return TwinBuiltin
	case ".", ":", "alias", "autoload", "bg", "bind", "break", "builtin", "caller", "chdir", "command", "compgen",
		"complete", "compopt", "continue", "declare", "dirs", "disown", "emulate", "enable", "eval", "exec", "exit",
		"export", "fc", "fg", "getopts", "hash", "help", "history", "jobs", "let", "local", "logout", "mapfile",
		"nocorrect", "noglob", "popd", "print", "pushd", "read", "readarray", "readonly", "repeat", "return", "set",
		"setopt", "shift", "shopt", "source", "suspend", "times", "trap", "type", "typeset", "ulimit", "umask",
		"unalias", "unset", "wait", "zmodload":
		return StatefulBuiltin
	}
	return NotBuiltin
}

// StartsShell reports whether a program that carries commands is given none, and so starts a shell of its own.
func StartsShell(name string, args []string) bool {
	c := parse(Call{Name: name, Args: args})
	switch name {
	case "sudo", "doas":
		return c.has("-i -s --login --shell") && !slices.ContainsFunc(c.words, func(w word) bool { return !w.maybeValue })
	case "su", "script":
		return !c.has("-c --command --help --version") && len(c.words) <= 2
	}
	return false
}

// RunsText reports whether a program may hand its arguments, or its input, to a shell as text.
func RunsText(name string) bool {
	switch name {
	case "eval", "trap", "alias", "ssh", "su", "watch", "parallel", "flock", "chroot", "tmux", "screen":
		return true
	}
	return IsShell(name)
}

// RunsInput reports whether a program may take what it reads from standard input for code or commands.
func RunsInput(name string) bool {
	return RunsText(name) || InterpreterNamed(name) != nil || listed("xargs source . at make psql mysql sqlite3", name)
}

// Known reports whether the table has anything on a program.
func Known(name string) bool { return lookUp(name) != &unlisted || Carries(name) || RunsInput(name) }
