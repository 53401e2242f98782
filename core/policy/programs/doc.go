// Package programs is the one table of what programs do: which start others, which run code, where their
// subcommands stand, and what a call puts at stake.
//
// Everything here is a pure function of a program's base name and its arguments. Nothing reads the disk, and
// nothing is built before it is needed, because every hook call pays for this package's initialisation.
//
// What is not known errs towards restricting. An unknown option may or may not take a value, so both readings
// are tried, and only a call whose every argument is listed counts as harmless.
package programs

import "strings"

// listed reports whether a list of words, separated by white space, has the word.
func listed(list, word string) bool {
	for entry := range strings.FieldsSeq(list) {
		if entry == word {
			return true
		}
	}
	return false
}

// isOption reports whether an argument is written like an option.
func isOption(arg string) bool { return len(arg) > 1 && arg[0] == '-' }
