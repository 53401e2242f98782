package preset

import "strings"

// fileProfiles are the programs whose operands are simply files.
func fileProfiles() []profile {
	return []profile{{
		names: "ls", access: Names, here: true,
		bools: `-l -a -A -R -F -h -d -t -r -S -1 -i -s -n -o -g -G -p -c -u -C -x -m -k -q -Q -b -B -N -U -f -v -X -Z -H -@
			--all --almost-all --recursive --human-readable --si --directory --reverse --inode --size --numeric-uid-gid
			--no-group --full-time --group-directories-first --file-type --escape --literal --quote-name --ignore-backups
			--author --context --kibibytes --zero --version --help`,
		values:   "--sort --time --time-style --format --ignore --hide --width --block-size --indicator-style --quoting-style",
		optional: "--color --classify",
		accept:   []string{"", "-la src", "-R --color=never", "-d *.go"},
		refuse:   []string{"-RL", "--dereference", "--recur"},
	}, {
		names: "cat", access: Content,
		bools: `-A -b -e -E -n -s -t -T -u -v --show-all --number-nonblank --show-ends --number --squeeze-blank
			--show-tabs --show-nonprinting --version --help`,
		accept: []string{"a b", "-A a", "-"},
		refuse: []string{"-l a"},
	}, {
		names: "nl", access: Content,
		bools: "-p --no-renumber",
		values: `-b -d -f -h -i -l -n -s -v -w --body-numbering --section-delimiter --footer-numbering --header-numbering
			--line-increment --join-blank-lines --number-format --number-separator --starting-line-number --number-width`,
		accept: []string{"-ba a", "-b a -w 4 a"},
		refuse: []string{"-x a", "-b"},
	}, {
		names: "head,tail", access: Content, bools: "-r",
		accept: []string{"-20", "-n +5 a", "-c100 a b"},
		refuse: []string{"-f a", "-5f a", "--follow=name a"},
	}, {
		names: "wc", access: Content,
		accept: []string{"-l a *.go"},
		refuse: []string{"--files0-from=list"},
	}, {
		names: "tac,rev", access: Content,
		bools: "-b -r --before --regex", values: "-s --separator",
		accept: []string{"a"},
		refuse: []string{"-o a"},
	}, {
		names: "sort", access: Content, bools: "-m --merge", grammar: sortFiles,
		accept: []string{"-nr", "-t: -k2,2n a"},
		refuse: []string{"-o a a", "-ro a", "--compress-program=sh", "-T tmp", "--files0-from=a", "a -t -ob"},
	}, {
		names: "uniq", grammar: oneInput,
		accept: []string{"-c", "-f 1 a"},
		refuse: []string{"a b", "- b", "a -c", "a --", "*.txt"},
	}, {
		names: "cut", access: Content,
		accept: []string{"-d: -f1 a", "-c 1-80"},
		refuse: []string{"-f"},
	}, {
		names:  "tr",
		accept: []string{"-d /", "a-z A-Z"},
		refuse: []string{"-x"},
	}, {
		names: "paste", access: Content,
		bools: "-s -z --serial --zero-terminated", values: "-d --delimiters",
		accept: []string{"-sd, -", "a b"},
		refuse: []string{"-o a"},
	}, {
		names: "fold", access: Content, numbers: true,
		bools: "-b -s --bytes --spaces", values: "-w --width",
		accept: []string{"-sw 80 a"},
		refuse: []string{"-o a"},
	}, {
		names: "column", access: Content,
		bools: "-t -x --table --fillrows", values: "-s -c -o --separator --output-width --output-separator",
		accept: []string{"-t -s, a"},
		refuse: []string{"-n a"},
	}, {
		names: "comm", access: Content,
		bools:  "-1 -2 -3 -i -z --check-order --nocheck-order --total --zero-terminated",
		values: "--output-delimiter",
		accept: []string{"-12 a b"},
		refuse: []string{"-4 a b"},
	}, {
		names: "cmp", access: Content,
		bools:  "-b -l -s --print-bytes --verbose --quiet --silent",
		values: "-i -n --ignore-initial --bytes",
		accept: []string{"-s a b"},
		refuse: []string{"-h a b"},
	}, {
		names: "od", access: Content,
		bools:  "-a -b -c -d -f -i -l -o -x -v --output-duplicates",
		values: "-A -j -N -t --address-radix --skip-bytes --read-bytes --format --endian", optional: "-w --width",
		accept: []string{"-c a", "-An -tx1 -N 16 a"},
		refuse: []string{"--traditional a"},
	}, {
		names: "hexdump", access: Content,
		bools: "-b -c -C -d -o -x -v --canonical", values: "-n -s --length --skip",
		accept: []string{"-C -n 64 a"},
		refuse: []string{"-f format a"},
	}, {
		names: "md5sum,sha1sum,sha224sum,sha256sum,sha384sum,sha512sum,b2sum,cksum,shasum", access: Content,
		bools: "-b -t -z --binary --text --tag --zero", values: "-a --algorithm",
		accept: []string{"a b", "-a 256 a"},
		refuse: []string{"-c sums", "--check sums"},
	}, {
		names: "file", access: Content,
		bools:  "-b -i -I -k -L -h -N --brief --mime --mime-type --mime-encoding --keep-going --dereference --no-dereference",
		accept: []string{"--mime-type a"},
		refuse: []string{"-C", "-m magic a", "-f list", "-z a.gz"},
	}, {
		names: "stat", access: Names,
		bools: "-L -f -t -x --dereference --file-system --terse", values: "-c --format --printf",
		accept: []string{"-c %s a", "-f %z a"},
		refuse: []string{"--cached=never a"},
	}, {
		names: "du", access: Names, here: true,
		bools: `-a -b -c -h -k -m -s -S -x -l -P -0 --all --apparent-size --bytes --total --human-readable --si --summarize
			--separate-dirs --one-file-system --inodes --null`,
		values: "-d -B -t --max-depth --block-size --threshold --exclude", optional: "--time",
		accept: []string{"-sh *", "-h --max-depth=1"},
		refuse: []string{"-L", "--files0-from=a", "-X a"},
	}, {
		names: "tree", access: Names, here: true, grammar: treeFolders,
		bools: `-a -d -f -x -i -q -N -Q -p -u -g -s -h -D -F -v -t -c -U -r -n -C -A -S -J -X --gitignore --ignore-case
			--matchdirs --prune --noreport --si --du --inodes --dirsfirst --filesfirst --version --help`,
		values: "-L -P -I --filelimit --charset --sort --timefmt",
		accept: []string{"-L 2 -I node_modules", "-aL 3 --charset=ascii src"},
		refuse: []string{"-o out", "-Lo 2 out", "-l", "-R -L 1", "--fromfile a"},
	}, {
		names: "realpath,readlink", access: Names,
		bools:  "-e -f -m -n -q -z -P --canonicalize --canonicalize-existing --canonicalize-missing --physical --quiet --zero",
		accept: []string{"-e a"},
		refuse: []string{"--relative-to=/ a", "-L a"},
	}, {
		names: "basename,dirname",
		bools: "-a -z --multiple --zero", values: "-s --suffix",
		accept: []string{"/any/where.go .go"},
		refuse: []string{"-x a"},
	}, {
		names: "which", grammar: programNames,
		bools:  "-a -s",
		accept: []string{"-a python3 go"},
		refuse: []string{"/etc/passwd", "--read-alias a"},
	}}
}

// sortFiles refuses a value that looks like a flag, because BSD sort looks for -o in every argument.
func sortFiles(c *invocation) *Refusal {
	for _, t := range c.flags {
		if c.detached(t) && strings.HasPrefix(t.Value, "-o") {
			return refuse(t.Index, "sort may take this for an output file")
		}
	}
	c.files(c.operands, Content)
	return nil
}

// oneInput is for uniq, which overwrites whatever follows its first operand.
func oneInput(c *invocation) *Refusal {
	if len(c.operands) > 0 {
		if i := c.operands[0].Index; i != len(c.args)-1 || c.args[i].Glob {
			return refuse(len(c.args)-1, "uniq writes to its second operand")
		}
	}
	c.files(c.operands, Content)
	return nil
}

// treeFolders refuses attached values: tree reads -Lo 2 out as -L 2 -o out.
func treeFolders(c *invocation) *Refusal {
	for _, t := range c.flags {
		if len(t.Flag) == 2 && t.Value != "" && !c.detached(t) {
			return refuse(t.Index, "tree takes the value of "+t.Flag+" from the next argument")
		}
	}
	c.files(c.operands, Names)
	return nil
}

func programNames(c *invocation) *Refusal {
	for _, t := range c.operands {
		if strings.Contains(t.Value, "/") {
			return refuse(t.Index, "which is given a path, not a program's name")
		}
	}
	return nil
}
