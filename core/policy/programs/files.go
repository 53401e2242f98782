package programs

import (
	"slices"
	"strings"
)

// fileTools holds the programs whose operands are files. Most have no rule: what they risk depends on where those are.
func fileTools() []program {
	return []program{{
		names: "rm", plain: true, paths: func(c *call) { c.touches(Deletes, c.mayHave(recursive), c.operands...) },
		rules: []rule{
			{when: onlyCaches, yes: "rm -rf __pycache__ a/.pytest_cache/; rm -f *.pyc", no: "rm -rf __pycache__ src; rm -rf"},
			{with: recursive, risk: Destroys, traits: irreversible | local, says: "Deletes {*|the folders that it is given}, with everything inside", yes: "rm -rf build; rm a -R; rm --recursive -- -a", no: "rm a.txt; rm -f -- -r"},
			{when: not(hasOperands), risk: Destroys, traits: irreversible | local, says: "Deletes every file that it is given", yes: "rm -f", no: "rm -f a"},
			{when: anyWildcardAlone, risk: Destroys, traits: irreversible | local, says: "Deletes every file that matches {*}", yes: "rm *; rm -f src/*", no: "rm *.tmp"},
		},
	}, {
		names: "rimraf del-cli", plain: true, paths: func(c *call) { c.touches(Deletes, true, c.operands...) },
		rules: []rule{{when: hasOperands, risk: Destroys, traits: irreversible | local, says: "Deletes {*}, with everything inside", yes: "rimraf dist", no: "rimraf"}},
	}, {
		names: "shred srm", plain: true, values: "-n -s", paths: deletesOperands,
		rules: []rule{{risk: Destroys, traits: irreversible | local, says: "Overwrites {*} beyond recovery", yes: "shred -u a", no: "shred --help"}},
	}, {
		names: "find", plain: true, singleDash: true, paths: func(c *call) { c.touches(Writes, false, c.values("-fprint -fprint0 -fprintf -fls")...) },
		values: "-name -iname -path -ipath -regex -iregex -type -newer -mtime -mmin -size -user -perm -maxdepth -mindepth -printf -fprint -fprint0 -fprintf -fls",
		rules: []rule{
			{when: findsCaches, paths: deletesFound, yes: "find . -name *.pyc -delete; find . -type d -name __pycache__ -exec rm -r {} +", no: "find . ! -name *.pyc -delete; find . -name *.pyc -o -delete"},
			{when: findDeletes, risk: Destroys, traits: irreversible | local, paths: deletesFound,
				say: func(c *call) string { return "Deletes what it finds in " + enumerate(texts(findRoots(c))) }, yes: "find src -name *.go -delete; find . -exec rm {} +", no: "find . -name -delete; find . -exec cat {} +"},
		},
	}, {
		names: "dd", plain: true, paths: ddPaths,
		rules: []rule{{when: writesDevice, risk: Destroys, traits: irreversible | needsHost, says: "Overwrites a whole disk", yes: "dd if=a.img of=/dev/sda", no: "dd if=/dev/zero of=a; dd if=a of=/dev/null"}},
	}, {
		names: "chmod", plain: true, paths: changesAfterFirst,
		rules: []rule{
			{when: setsID, risk: Privilege, says: "Makes {last} run with its owner's rights", yes: "chmod u+s a; chmod 4755 a", no: "chmod +x a; chmod 0755 a"},
			{with: "-R --recursive", when: anyOperand("777|0777|666|a+w|a+rwx|o+w"), risk: System, says: "Lets every user change {last}, with everything inside", yes: "chmod -R 777 .", no: "chmod -R u+w ."},
		},
	}, {
		names: "chown chgrp setfacl", plain: true, paths: changesAfterFirst,
	}, {
		names: "rmdir unlink trash trash-put", plain: true, paths: deletesOperands,
	}, {
		names: "cp install ditto", plain: true, values: "-t --target-directory -m --mode -o -g -S", paths: copies,
	}, {
		names: "mv", plain: true, values: "-t --target-directory -S",
		paths: func(c *call) {
			sources, target := sourcesAndTarget(c)
			c.touches(Deletes, true, sources...)
			c.replaces(keepsTarget, false, target...)
		},
		rules: []rule{{
			when: func(c *call) bool { return c.operand(len(c.operands)-1) == "/dev/null" }, risk: Destroys, traits: irreversible,
			says: "Throws {1} away, and may replace /dev/null", yes: "mv a /dev/null", no: "mv a b",
		}},
	}, {
		names: "ln", plain: true, values: "-t --target-directory -S",
		paths: func(c *call) {
			_, target := sourcesAndTarget(c)
			if c.has("-f --force") {
				c.replaces(keepsTarget, false, target...)
				return
			}
			c.touches(Writes, false, target...)
		},
	}, {
		names: "tee sponge truncate", plain: true, values: "-r -s --reference --size",
		paths: func(c *call) { c.replaces("-a --append", false, c.operands...) },
	}, {
		names: "gzip gunzip bzip2 xz zstd dos2unix", plain: true,
		paths: func(c *call) {
			if c.has("-c --stdout -l -t") {
				c.touches(Reads, false, c.operands...)
				return
			}
			c.touches(Writes, false, c.operands...)
		},
	}, {
		names: "touch mkdir mkfifo", plain: true, values: "-d -t -r -m --date --reference --mode",
		paths: func(c *call) { c.touches(Writes, false, c.operands...) },
	}, {
		names: "sed gsed perl ruby", plain: true, values: "-e -f --expression --file -I -M", paths: editsInPlace,
	}, {
		names: "patch", plain: true, values: "-p -i -d -o -F --input --directory --output",
		paths: func(c *call) {
			c.touches(Writes, false, c.operands[:min(1, len(c.operands))]...)
			c.touches(Writes, true, c.values("-d -o --directory --output")...)
		},
	}, {
		names: "tar bsdtar gtar", plain: true, values: "-f --file -C --directory --exclude -T -X", paths: tarPaths,
	}, {
		names: "zip", plain: true, values: "-P -x",
		paths: func(c *call) {
			c.touches(Writes, false, c.operands[:min(1, len(c.operands))]...)
			c.touches(Reads, c.has("-r"), c.after(1)...)
		},
	}, {
		names: "unzip", plain: true, values: "-d -P",
		paths: func(c *call) {
			if !c.has("-l -p -t -v -Z") {
				c.touches(Writes, true, c.values("-d")...)
				c.writesHere("-d")
			}
		},
	}, {
		names: "ssh-keygen", plain: true, values: "-f -t -b -C -N -P -R",
		rules: []rule{{unless: "-l -F -f", risk: System, traits: needsHost, says: "Makes or changes keys in ~/.ssh", yes: "ssh-keygen -t ed25519", no: "ssh-keygen -f key"}},
		paths: func(c *call) {
			if !c.has("-l -F") {
				c.touches(Writes, false, c.values("-f")...)
			}
		},
	}, {
		names: "sort", plain: true, values: "-o --output -k -t -S -T",
		paths: func(c *call) {
			c.touches(Reads, false, c.operands...)
			c.replaces("", false, c.values("-o --output")...)
		},
	}, {
		names: "cat tac nl less more bat head tail cut uniq paste column fold rev strings xxd od hexdump base32 base64 diff cmp comm source .", plain: true, paths: readsOperands,
	}, {
		names: "grep egrep fgrep rg ag awk gawk mawk jq yq", plain: true,
		values: `-e -f -A -B -C -m -g -t -T --regexp --file --glob --iglob --type --type-not --include --exclude --exclude-dir
			--context --after-context --before-context --max-count --max-depth --max-columns --indent --arg --argjson`,
		paths: func(c *call) {
			files := c.after(1 + len(c.values("--arg --argjson"))) // jq's take a name and a value
			if c.has("-e -f --regexp --file") && !listed("jq yq", c.Name) {
				files = c.operands
			}
			c.touches(Reads, listed("rg ag", c.Name) || strings.HasSuffix(c.Name, "grep") && c.has(recursive), files...)
		},
	}}
}

const (
	recursive   = "-r -R --recursive"
	keepsTarget = "-n -b --no-clobber --backup --dry-run --ignore-existing"
)

// IsOutput reports whether a path in a project is, by its name, a log or a build's product, which each run writes anew.
func IsOutput(name string) bool {
	parts := strings.Split(strings.ToLower(name), "/")
	return fits("*.log|*.out|*.err|*.tmp|*.pid|log|log.*|*.log.*|*-log.txt|*_log.txt|coverage.*", parts[len(parts)-1]) ||
		slices.ContainsFunc(parts[:len(parts)-1], func(dir string) bool { return listed("log logs build dist target coverage", dir) })
}

// IsCache reports whether a file or folder, by its base name, is one that tools make again, so that deleting it loses nothing.
func IsCache(name string) bool {
	return fits("__pycache__|.pytest_cache|.mypy_cache|.ruff_cache|.DS_Store|*.pyc", name)
}

func deletesOperands(c *call) { c.touches(Deletes, false, c.operands...) }
func changesAfterFirst(c *call) {
	c.touches(Writes, c.has("-R --recursive"), c.after(min(1, len(c.operands)/2))...)
}

func onlyCaches(c *call) bool {
	return hasOperands(c) && !slices.ContainsFunc(c.operands, func(w word) bool {
		name := strings.TrimSuffix(w.text, "/")
		return !IsCache(name[strings.LastIndexByte(name, '/')+1:])
	})
}

func anyWildcardAlone(c *call) bool {
	return slices.ContainsFunc(c.operands, func(w word) bool { return listed("* .* *.*", w.text[strings.LastIndexByte(w.text, '/')+1:]) })
}

// sourcesAndTarget parts the operands of cp, mv and their kind.
func sourcesAndTarget(c *call) (sources, target []word) {
	if folder := c.values("-t --target-directory"); len(folder) > 0 && listed("cp mv ln install", c.Name) {
		return c.operands, folder
	}
	if len(c.operands) < 2 {
		return c.operands, nil
	}
	last := len(c.operands) - 1
	return c.operands[:last], c.operands[last:]
}

// copies notes what a copy reads and writes on this machine.
func copies(c *call) {
	sources, target := sourcesAndTarget(c)
	onThisMachine := func(words []word) []word {
		if listed("cp install ditto", c.Name) {
			return words
		}
		return slices.DeleteFunc(slices.Clone(words), isRemotePath)
	}
	tree := c.has("-r -R -a --recursive --archive")
	c.touches(Reads, tree, onThisMachine(sources)...)
	c.replaces(keepsTarget, tree, onThisMachine(target)...)
}

// findRoots returns the folders that find searches: its arguments before the first test.
func findRoots(c *call) []word {
	var roots []word
	for i, arg := range c.Args {
		if listed("-H -L -P", arg) {
			continue
		}
		if isOption(arg) || arg == "(" || arg == "!" {
			break
		}
		roots = append(roots, word{index: i, text: arg})
	}
	return orHere(roots)
}

func deletesFound(c *call) { c.touches(Deletes, true, findRoots(c)...) }

func findDeletes(c *call) bool {
	for i := 1; i < len(c.Args); i++ {
		if FindStarts(c.Args[i-1]) && fits("rm|*/rm|shred|unlink", c.Args[i]) {
			return true
		}
	}
	return c.has("-delete")
}

func findsCaches(c *call) bool {
	names := c.values("-name")
	negated := c.has("-o -or -not") || slices.Contains(c.Args, "!")
	return findDeletes(c) && len(names) == 1 && IsCache(names[0].text) && !negated && !slices.Contains(c.Args[:names[0].index], "-delete")
}

// Listed returns the files and folders whose names a call prints, as they would be to a program that deletes them.
// It leaves out a search for caches, and what git lists unless that includes ignored files. If known is false, the
// call may print any name.
func Listed(given Call) (paths []Path, known bool) {
	c := parse(given)
	switch c.Name {
	case "find":
		return Describe(Call{Name: c.Name, Args: append(slices.Clip(c.Args), "-delete")}).Deletions(), true
	case "ls":
		c.touches(Deletes, true, orHere(c.operands)...)
	case "echo", "printf":
		c.touches(Deletes, true, c.operands...)
	case "grep", "egrep", "fgrep":
		if !c.has(listsFiles) {
			return nil, false
		}
		c.touches(Deletes, true, orHere(c.after(1))...)
	case "rg": // it skips ignored files, unless it is told where to look
		c.touches(Deletes, true, c.after(1)...)
		return c.paths, c.has(listsFiles) && !c.mayHave("-u -g --glob --unrestricted --no-ignore --no-ignore-vcs")
	case "git":
		if c.has("--ignored") || c.operand(0) == "ls-files" && (c.has("-i") || c.has("-o --others") && !c.has("--exclude-standard")) {
			c.touches(Deletes, true, here)
		}
	default:
		return nil, c.Name == "mktemp"
	}
	return c.paths, true
}

const listsFiles = "-l -L --files-with-matches --files-without-match"

// TakesNames reports whether a program turns its input into arguments or variables.
func TakesNames(name string) bool { return listed("xargs parallel read mapfile readarray", name) }

// Deletions returns the paths that a call deletes for good. A whole folder goes at no risk only when it is moved, or is a cache.
func (e Effect) Deletions() []Path {
	return slices.DeleteFunc(slices.Clone(e.Paths), func(p Path) bool { return p.Use != Deletes || p.Tree && e.Risk == NoRisk })
}

func ddPaths(c *call) {
	for _, w := range c.operands {
		switch key, file, _ := strings.Cut(w.text, "="); key {
		case "if":
			c.touches(Reads, false, word{index: w.index, text: file})
		case "of":
			c.replaces("", false, word{index: w.index, text: file})
		}
	}
}

func writesDevice(c *call) bool {
	return anyOperand("of=/dev/*")(c) && !anyOperand("of=/dev/null|of=/dev/std*|of=/dev/shm/*")(c)
}

func setsID(c *call) bool {
	mode := strings.TrimPrefix(c.operand(0), "0")
	if strings.Trim(mode, "01234567") == "" {
		return len(mode) == 4 && mode[0] >= '2'
	}
	_, added, _ := strings.Cut(mode, "+")
	return strings.Contains(added, "s")
}

// editsInPlace notes the files of sed -i and perl -i. Without -i they are only read.
func editsInPlace(c *call) {
	files := c.operands
	if !c.has("-e -f --expression --file") {
		if c.operand(0) == "" || c.has("-i") && strings.HasPrefix(c.operand(0), ".") { // BSD's -i takes a suffix
			files = c.after(2)
		} else {
			files = c.after(1)
		}
	}
	inPlace := c.has("-i") || slices.ContainsFunc(c.options, func(o option) bool { return o.name == "--in-place" })
	switch {
	case inPlace:
		c.touches(Writes, false, files...)
	case IsSed(c.Name):
		c.touches(Reads, false, files...)
	}
}

func tarPaths(c *call) {
	creates, extracts := c.has("-c -r -u --create"), c.has("-x --extract")
	archive, members := c.values("-f --file"), c.operands
	if len(c.words) > 1 && c.words[0].index == 0 { // the old form: tar czf a.tgz src
		letters := c.words[0].text
		creates, extracts = strings.ContainsAny(letters, "cru"), strings.Contains(letters, "x")
		archive, members = c.words[1:2], c.words[2:]
	}
	switch {
	case creates:
		c.replaces("-r -u", false, archive...)
		c.touches(Reads, true, members...)
	case extracts:
		c.touches(Writes, true, c.values("-C --directory")...)
		c.writesHere("-C --directory -O")
	}
}
