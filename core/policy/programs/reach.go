package programs

import (
	"slices"
	"strings"
)

// Reach is how much a program may do with a folder that is among its arguments.
type Reach uint8

// The reaches.
const (
	Shallow     Reach = iota
	ReadsTree         // grep -r
	ChangesTree       // rm -r, mv
)

// ReachOf says how far below any of its arguments a call may go, and whether it takes the working folder if given none.
// Unlike Describe it does not tell paths from other arguments, and errs towards reaching further.
func ReachOf(name string, args []string) (reach Reach, implied bool) {
	has := func(match func(string) bool) bool { return slices.ContainsFunc(args, match) }
	switch {
	case listed("rm mv chmod chown chgrp rsync ln setfacl", name):
		return ChangesTree, false
	case listed("cp scp install tar zip 7z cpio diff", name):
		return ReadsTree, false
	case listed("rg ag ack rgrep", name),
		listed("grep egrep fgrep", name) && has(mayRecurse),
		name == "find" && has(func(arg string) bool { return arg == "-delete" || FindStarts(arg) }),
		name == "git" && has(func(arg string) bool { return listed("clean --no-index --untracked", arg) }):
		return ReadsTree, true
	}
	return Shallow, false
}

// mayRecurse reports whether an argument of grep could be an option, perhaps abbreviated, that descends into folders.
func mayRecurse(arg string) bool {
	if long, ok := strings.CutPrefix(arg, "--"); ok {
		return fits("rec*|der*|di*|ar*", long)
	}
	return strings.HasPrefix(arg, "-") && strings.ContainsAny(arg, "rRda")
}

// PutsInLast reports whether a program copies, moves or links its operands to the last one.
func PutsInLast(name string) bool { return listed("cp mv ln install", name) }
