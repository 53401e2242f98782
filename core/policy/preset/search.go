package preset

import "strings"

// searchProfiles are the programs that can read whole folders.
func searchProfiles() []profile {
	return []profile{{
		names: "grep,egrep,fgrep", grammar: grepFiles, bools: "-r -R -V --recursive --dereference-recursive", optional: "--context",
		accept: []string{"-n -A 5 x a", "-rn --include=*.go x .", "-e -x -e y a", "-5 -- -x"},
		refuse: []string{"-f patterns a", "-d recurse x", "--directories=recurse x", "--exclude-from=a -r x", "-D read x"},
	}, {
		names: "rg", grammar: rgFiles, here: true,
		bools: `-n -N -l -i -s -S -F -w -x -v -c -o -q -a -b -H -I -p -P -U -u -L -0 -. -V -h --line-number --no-line-number
			--files-with-matches --files-without-match --files --ignore-case --case-sensitive --smart-case --fixed-strings
			--word-regexp --line-regexp --invert-match --count --count-matches --only-matching --quiet --text --binary
			--byte-offset --with-filename --no-filename --pretty --pcre2 --multiline --multiline-dotall --unrestricted
			--follow --null --hidden --no-ignore --no-ignore-vcs --no-config --heading --no-heading --column --no-column
			--vimgrep --json --stats --trim --passthru --crlf --no-messages --max-columns-preview --line-buffered
			--one-file-system --include-zero --no-unicode --type-list --version --help`,
		values: `-A -B -C -e -g -t -T -m -M -r -E -j -d --after-context --before-context --context --regexp --glob --iglob
			--type --type-not --max-count --max-columns --replace --encoding --threads --max-depth --max-filesize --color
			--colors --sort --sortr --engine --context-separator`,
		accept: []string{"-n -B2 x", "--files -g *.go", "-t py -e x src", "--version"},
		refuse: []string{"--pre sh x", "-z x", "--hostname-bin=sh x", "-f a", "--ignore-file a x", "--type-add a:* x", "-e --pre=sh -g --pre=sh"},
	}, {
		names: "diff", grammar: diffFiles,
		bools: `-u -c -q -s -r -N -y -p -t -T -a -i -E -Z -b -w -B -d -e -n --brief --report-identical-files --recursive
			--new-file --side-by-side --left-column --suppress-common-lines --show-c-function --expand-tabs --text
			--ignore-case --ignore-tab-expansion --ignore-trailing-space --ignore-space-change --ignore-all-space
			--ignore-blank-lines --strip-trailing-cr --minimal --normal --no-dereference --version --help`,
		values:   "-U -C -W -I -F -x --width --ignore-matching-lines --show-function-line --exclude --label",
		optional: "--unified --context --color",
		accept:   []string{"-u a b", "- a", "-r -x vendor a b"},
		refuse:   []string{"-l a b", "--from-file=/etc/passwd a", "--to-file b a", "-X list a b"},
	}}
}

// A search says which files below a folder a program opens. Where it errs, it says too many.
type search struct {
	follow  bool     // symbolic links are followed
	ripgrep bool     // hidden and git-ignored files are skipped, unless the next two say otherwise
	hidden  bool     // hidden files are read
	ignored bool     // git-ignored files are read
	include outlines // if any, no other file is read; for ripgrep they override hidden and ignored
	types   outlines // ripgrep's file types, which narrow the search and override hidden

	skipFiles, skipDirs []string // globs on a base name
}

func grepFiles(c *invocation) *Refusal {
	s := &c.use.search
	s.follow = true // GNU grep -r skips links, but BusyBox and some BSDs do not
	for _, t := range c.flags {
		switch t.Flag {
		case "--include":
			// The last matching option wins, and after a leading --exclude unmatched files are read.
			if len(s.skipFiles) > 0 {
				s.include = append(s.include, outline{})
			}
			s.include, s.skipFiles = append(s.include, outlineOf(t.Value)), nil
		case "--exclude":
			s.skipFiles = append(s.skipFiles, t.Value)
		case "--exclude-dir":
			s.skipDirs = append(s.skipDirs, t.Value)
		}
	}
	files := c.operands
	if !c.has("-e", "--regexp") {
		files = c.afterFirst()
	}
	access := Content
	if c.has("-r", "-R", "--recursive", "--dereference-recursive") {
		access = Tree
	}
	c.files(files, access)
	return nil
}

func rgFiles(c *invocation) *Refusal {
	s := &c.use.search
	*s = search{
		ripgrep: true, follow: c.has("-L", "--follow"), hidden: c.has("-.", "--hidden"),
		ignored: c.has("--no-ignore", "--no-ignore-vcs"),
	}
	for _, t := range c.flags {
		if c.detached(t) && strings.HasPrefix(t.Value, "-") && t.Flag != "-e" && t.Flag != "--regexp" {
			return refuse(t.Index, "rg may take this value for a flag")
		}
		switch t.Flag {
		case "-u", "--unrestricted":
			s.hidden, s.ignored = s.hidden || s.ignored, true
		case "-t", "--type":
			for _, suffix := range typeSuffixes(t.Value) {
				s.types = append(s.types, outline{suffix: suffix})
			}
		case "-g", "--glob", "--iglob":
			if t.Flag == "-g" && !c.detached(t) {
				t.Value = strings.TrimPrefix(t.Value, "=")
			}
			s.addGlob(t.Value)
		}
	}
	files := c.operands
	if !c.has("-e", "--regexp", "--files") {
		files = c.afterFirst()
	}
	switch {
	case c.has("--files") && !s.follow:
		c.files(files, Names)
	case len(c.operands) > 0 || c.has("-e", "--regexp", "--files"):
		c.files(files, Tree)
	}
	return nil
}

// addGlob applies one of ripgrep's --glob options, of which the last that matches wins.
func (s *search) addGlob(glob string) {
	if name, negated := strings.CutPrefix(glob, "!"); negated {
		name, dirOnly := strings.CutSuffix(strings.TrimPrefix(name, "**/"), "/")
		s.skipDirs = append(s.skipDirs, name)
		if !dirOnly {
			s.skipFiles = append(s.skipFiles, name)
		}
		return
	}
	s.skipDirs, s.skipFiles = nil, nil
	if strings.HasPrefix(glob, "#") {
		glob = "" // a comment narrows nothing
	}
	if stem, list, ok := strings.Cut(glob, "{"); ok && strings.IndexAny(list, `{}[\`) == len(list)-1 && strings.HasSuffix(list, "}") {
		for choice := range strings.SplitSeq(strings.TrimSuffix(list, "}"), ",") {
			s.include = append(s.include, outlineOf(stem+choice))
		}
		return
	}
	s.include = append(s.include, outlineOf(glob))
}

// typeSuffixes gives the endings of ripgrep's common file types. Any other type may match anything.
func typeSuffixes(name string) []string {
	switch name {
	case "py", "python":
		return []string{".py", ".pyi"}
	case "js":
		return []string{".js", ".jsx", ".cjs", ".mjs", ".vue"}
	case "ts", "typescript":
		return []string{".ts", ".tsx", ".cts", ".mts"}
	case "md", "markdown":
		return []string{".md", ".markdown", ".mdown", ".mdwn", ".mkd", ".mkdn", ".mdx"}
	case "rust":
		return []string{".rs"}
	case "go", "swift", "rst":
		return []string{"." + name}
	}
	return []string{""}
}

// diffFiles counts every operand as a tree: given a folder, diff opens files in it even without -r.
func diffFiles(c *invocation) *Refusal {
	s := &c.use.search
	s.follow = true
	for _, t := range c.flags {
		if t.Flag == "-x" || t.Flag == "--exclude" {
			s.skipDirs = append(s.skipDirs, t.Value)
		}
	}
	if len(c.operands) > 0 {
		c.files(c.operands, Tree)
	}
	return nil
}
