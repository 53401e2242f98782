package programs

import "slices"

// HasSubcommands reports whether what a program risks depends on a subcommand, as with git, and not on the program alone, as with ssh.
func HasSubcommands(name string) bool {
	return slices.ContainsFunc(parse(Call{Name: name}).program.rules, func(r rule) bool { return r.sub != "" })
}

// IsCache reports whether a file or folder, by its base name, is one that tools make again by themselves.
func IsCache(name string) bool { return fits(caches, name) }
