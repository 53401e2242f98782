package preset

import (
	"slices"
	"strings"
	"sync"

	"approvalbot/core/policy/argv"
	"approvalbot/core/policy/programs"
)

// A gitUse is what a call reads of its repository.
type gitUse struct {
	dir       Read   // where -C moves to
	contents  bool   // the contents of tracked files are printed
	compares  bool   // outside a repository, the operands are compared as plain files
	remotes   bool   // the addresses of remotes are printed
	unstaged  bool   // only what differs between the index and the work tree is printed
	separated bool   // "--" tells the operands apart
	objects   []Read // operands before "--": revisions, or paths if they exist
	paths     []Read // operands after "--"
}

// Flags that several subcommands share.
const (
	gitDiffBools = ` -p -u -s -w -b -z -a -R -W -r --patch --no-patch --raw --numstat --shortstat --summary --name-only
		--name-status --compact-summary --patch-with-stat --no-color --no-renames --no-ext-diff --no-textconv --no-prefix
		--check --full-index --binary --text --minimal --patience --histogram --ignore-all-space --ignore-space-change
		--ignore-space-at-eol --ignore-cr-at-eol --ignore-blank-lines --function-context --exit-code --quiet
		--pickaxe-regex --pickaxe-all --find-copies-harder`
	gitDiffValues   = " -S -G --diff-filter --diff-algorithm --stat-width"
	gitDiffOptional = ` -U -M -C -B --unified --stat --dirstat --color --color-words --color-moved --word-diff --abbrev
		--find-renames --find-copies --relative --ignore-submodules`
	gitLogBools = ` -i -E -F -P -g --oneline --all --graph --reverse --merges --no-merges --first-parent --follow
		--full-history --no-decorate --abbrev-commit --no-abbrev-commit --no-abbrev --date-order --topo-order
		--author-date-order --relative-date --left-right --left-only --right-only --cherry --cherry-pick --cherry-mark
		--boundary --source --parents --children --all-match --invert-grep --regexp-ignore-case --extended-regexp
		--fixed-strings --perl-regexp --simplify-by-decoration --simplify-merges --ancestry-path --walk-reflogs --not
		--no-notes --count`
	gitLogValues   = " -n --max-count --skip --since --after --until --before --author --committer --grep --date"
	gitLogOptional = " --format --pretty --decorate --branches --tags --remotes --no-walk"
	gitRefValues   = " --sort --format --points-at"
	gitRefOptional = " --color --contains --no-contains --merged --no-merged"
)

func gitProfile() profile {
	return profile{
		names: "git", parse: gitCommand,
		accept: []string{"--version", "--no-pager -C src log"},
		refuse: []string{
			"", "push", "-c core.pager=sh log", "--git-dir=x log", "--exec-path=. log", "-p log", "-C a -C b log", "-C",
			"stash", "stash pop", "worktree add a", "st*",
		},
	}
}

var gitProfiles = sync.OnceValue(func() map[string]*profile {
	return index([]profile{{
		names: "status", grammar: gitOperands,
		bools:    "-s -b -z --short --branch --long --show-stash --ahead-behind --no-ahead-behind --renames --no-renames",
		optional: "-u --porcelain --untracked-files --ignored --ignore-submodules",
		accept:   []string{"", "-sb", "--porcelain=v2 -uno src"},
		refuse:   []string{"-v", "--help"},
	}, {
		names: "diff,stash show", grammar: gitDiff,
		bools: gitDiffBools + " --cached --staged --merge-base --no-index", values: gitDiffValues, optional: gitDiffOptional,
		accept: []string{"", "--cached --stat", "-U5 main...HEAD -- *.go"},
		refuse: []string{"--output=a", "--output a", "--ext-diff", "--textconv", "-Oorder", "-S --output=a", "-- :/"},
	}, {
		names: "log,rev-list,reflog", grammar: gitLog, numbers: true,
		bools: gitLogBools + gitDiffBools, values: gitLogValues + gitDiffValues, optional: gitLogOptional + gitDiffOptional,
		accept: []string{"--oneline -5", "-n 3 --grep fix --format=%h", "-p -- src"},
		refuse: []string{"--output=a", "--show-signature", "--format=%GG", "--full-diff", "-L1,2:a", "--stdin", "expire --all"},
	}, {
		names: "show", grammar: gitShow, numbers: true,
		bools: gitLogBools + gitDiffBools, values: gitLogValues + gitDiffValues, optional: gitLogOptional + gitDiffOptional,
		accept: []string{"HEAD~1:src/a.go", "--stat HEAD"},
		refuse: []string{"HEAD:.env", ":0:.env", "HEAD@{1:00}:.ssh/config", "HEAD:../a", "--ext-diff", "--remerge-diff"},
	}, {
		names: "cat-file", grammar: gitShow,
		bools:  "-p -t -s -e",
		accept: []string{"-p HEAD:a"},
		refuse: []string{"--batch", "--textconv HEAD:a", "--filters HEAD:a", "-p HEAD:.env"},
	}, {
		names: "shortlog", grammar: gitOperands, numbers: true,
		bools:  "-s -n -e --summary --numbered --email --all --no-merges",
		values: "--since --after --until --before --author",
		accept: []string{"-sn HEAD"},
		refuse: []string{"--output=a"},
	}, {
		names: "blame", grammar: gitOperands,
		bools:  "-w -s -e -l -t -f -n -p -b -c --porcelain --line-porcelain --show-email --show-name --show-number --root",
		values: "-L --date --since", optional: "-M -C --abbrev",
		accept: []string{"-L 10,20 a", "HEAD -- a"},
		refuse: []string{"--contents /etc/passwd a", "--ignore-revs-file=a b", "-S revs a", "-- a --contents=b"},
	}, {
		names: "grep", grammar: gitGrep, numbers: true,
		bools: `-n -i -v -w -l -L -c -h -H -E -F -G -P -I -a -o -q -p -W -z --line-number --ignore-case --invert-match
			--word-regexp --files-with-matches --files-without-match --name-only --count --extended-regexp --fixed-strings
			--perl-regexp --only-matching --quiet --show-function --function-context --cached --full-name --heading --break
			--column --no-color --and --or --not --all-match`,
		values: "-e -A -B -C -m --after-context --before-context --context --max-count --max-depth", optional: "--color",
		accept: []string{"-n a:.env", "-e -x HEAD -- src"},
		refuse: []string{"-O x", "--open-files-in-pager=sh x", "--no-index x", "--untracked x", "-f a", "x HEAD:.env", "-- x HEAD:.env"},
	}, {
		names: "ls-files", grammar: gitOperands,
		bools: `-c -d -m -o -i -s -u -t -v -z --cached --deleted --modified --others --ignored --stage --unmerged --directory
			--exclude-standard --full-name --error-unmatch --eol`,
		accept: []string{"-o --exclude-standard"},
		refuse: []string{"-X a", "--exclude-from=a"},
	}, {
		names: "ls-tree", grammar: gitOperands,
		bools: "-r -d -t -l -z --name-only --name-status --long --full-name --full-tree", optional: "--abbrev",
		accept: []string{"-r --name-only HEAD"},
		refuse: []string{"--help"},
	}, {
		names: "rev-parse", grammar: gitOperands,
		bools: `-q --verify --quiet --show-toplevel --show-prefix --show-cdup --git-dir --git-common-dir --absolute-git-dir
			--is-inside-work-tree --is-bare-repository --is-shallow-repository --symbolic --symbolic-full-name --all`,
		optional: "--short --abbrev-ref",
		accept:   []string{"--abbrev-ref HEAD", "--show-toplevel"},
		refuse:   []string{"--resolve-git-dir /a", "--parseopt"},
	}, {
		names: "describe,merge-base,show-ref,check-ignore,count-objects,worktree list", grammar: gitOperands,
		bools:    "-v -q -H --tags --heads --all --always --long --exact-match --is-ancestor --fork-point --verify --porcelain",
		optional: "--abbrev --dirty",
		accept:   []string{"", "--all main"},
		refuse:   []string{"--stdin"},
	}, {
		names: "for-each-ref", grammar: gitOperands,
		values: gitRefValues + " --count", optional: gitRefOptional,
		accept: []string{"--sort=-committerdate refs/heads"},
		refuse: []string{"--format=%(signature)"},
	}, {
		names: "stash list", grammar: gitOperands, numbers: true,
		bools: "--oneline", values: "-n --date", optional: "--format --pretty --stat",
		accept: []string{""},
		refuse: []string{"-p", "--output=a"},
	}, {
		names: "branch", grammar: gitListing,
		bools:  "-a -r -v -l -i --all --remotes --verbose --list --show-current --no-color --ignore-case",
		values: gitRefValues, optional: gitRefOptional,
		accept: []string{"", "-avv", "--list fix", "--contains HEAD"},
		refuse: []string{"new", "-v new", "-d old", "-m a b", "--list -D old", "--set-upstream-to=a", "--edit-description", "-- new"},
	}, {
		names: "tag", grammar: gitListing,
		bools: "-l -i --list --ignore-case", values: gitRefValues, optional: gitRefOptional + " -n",
		accept: []string{"", "-l v1", "--sort=-v:refname"},
		refuse: []string{"v1", "-d v1", "-a v1", "-v v1", "--sort=refname v1"},
	}, {
		names: "remote", grammar: gitRemote,
		bools:  "-v --verbose",
		accept: []string{"", "-v", "get-url origin"},
		refuse: []string{"add a b", "-v update", "show origin", "prune origin"},
	}, {
		names: "config", grammar: gitConfig,
		bools:  "-l --list --get --get-all --local --show-origin --show-scope --bool",
		accept: []string{"user.name", "--get remote.origin.url", "--local --list"},
		refuse: []string{"user.name me", "user.name --get", "--list", "--get github.token", "--unset user.name", "-f a --list", "edit", "-e"},
	}})
})

// gitCommand reads git's own options and hands the rest to a subcommand's profile.
func gitCommand(c *invocation) *Refusal {
	if len(c.texts) == 1 && (c.texts[0] == "--version" || c.texts[0] == "version") {
		return nil
	}
	git := &gitUse{dir: Read{Arg: -1, Path: "."}}
	c.use.git = git
	for i := 0; i < len(c.texts); i++ {
		switch word := c.texts[i]; {
		case word == "--no-pager" || word == "-P" || word == "--no-optional-locks":
		case word == "-C" && git.dir.Arg < 0 && i+1 < len(c.texts) && !c.args[i+1].Glob:
			i++
			git.dir = Read{Arg: i, Path: c.texts[i]}
		default:
			if (word == "stash" || word == "worktree") && i+1 < len(c.texts) {
				i++
				word += " " + c.texts[i]
			}
			p := gitProfiles()[word]
			if p == nil {
				return refuse(i, "git "+word+" is not known to only read")
			}
			git.contents, git.compares = word == "blame", word == "diff"
			return c.run(p, i+1)
		}
	}
	return refuse(-1, "git has no subcommand")
}

// gitFlags refuses values that git's several option parsers might not take for values.
func gitFlags(c *invocation) *Refusal {
	for _, t := range c.flags {
		if c.detached(t) && strings.HasPrefix(t.Value, "-") && t.Flag != "-e" {
			return refuse(t.Index, "git may take this value for a flag; attach it to "+t.Flag)
		}
		if (t.Flag == "--format" || t.Flag == "--pretty" || t.Flag == "--sort") && verifiesSignatures(t.Value) {
			return refuse(t.Index, "this format launches a program to verify signatures")
		}
	}
	return nil
}

func verifiesSignatures(format string) bool {
	return programs.ContainsAny(format, "%G", "%+G", "%-G", "% G", "signature")
}

// gitOperands accepts revisions and paths. Only git can tell them apart, so each is judged as a path.
func gitOperands(c *invocation) *Refusal {
	git := c.use.git
	git.separated = slices.Contains(c.texts, "--")
	for n, t := range c.operands {
		read := Read{Arg: t.Index, Path: t.Value, Access: Names}
		isPath := c.dashes >= 0 && n >= c.dashes
		switch {
		case strings.HasPrefix(t.Value, "-"):
			return refuse(t.Index, "git may take this operand for a flag")
		case isPath && hasAnyPrefix(t.Value, ":!", ":^", ":(exclude)"):
			continue
		case isPath && strings.HasPrefix(t.Value, ":"), strings.HasPrefix(t.Value, ":("):
			return refuse(t.Index, "pathspec magic is not understood")
		case isPath:
			read.Path, read.Glob = c.args[t.Index].Text, c.args[t.Index].Glob
			git.paths = append(git.paths, read)
		case !plainObject(t.Value):
			return refuse(t.Index, t.Value+" names a credential or leaves its folder")
		default:
			git.objects = append(git.objects, read)
		}
		if isPath || !c.args[t.Index].Glob {
			c.use.Reads = append(c.use.Reads, read)
		}
	}
	return gitFlags(c)
}

// plainObject checks the path in REV:PATH, wherever a colon may start one.
func plainObject(object string) bool {
	for n, name := range strings.Split(object, ":") {
		if n > 0 && (Credential(name) || strings.Contains(name, "../")) || Credential(strings.SplitN(name, "..", 2)[0]) {
			return false
		}
	}
	return true
}

// patches reports whether the flags ask for a patch, given whether the subcommand prints one unasked.
func (c *invocation) patches(byDefault bool) bool {
	return c.has("-p", "-u", "-U", "-W", "--patch", "--patch-with-stat", "--unified", "--binary", "--check",
		"--word-diff", "--color-words", "--function-context") ||
		byDefault && !c.has("-s", "--no-patch", "--stat", "--numstat", "--shortstat", "--name-only", "--name-status",
			"--summary", "--compact-summary", "--raw", "--quiet")
}

func gitDiff(c *invocation) *Refusal {
	c.use.git.contents = c.patches(true)
	c.use.git.unstaged = c.use.git.compares && !c.has("--cached", "--staged", "--find-copies-harder") && (len(c.operands) == 0 || c.dashes == 0)
	if c.has("--no-index") {
		c.files(c.operands, Tree)
	}
	return gitOperands(c)
}

func gitLog(c *invocation) *Refusal {
	for _, t := range c.operands {
		if slices.Contains([]string{"expire", "delete", "drop", "write"}, t.Value) {
			return refuse(t.Index, t.Value+" may change the reflog")
		}
	}
	c.use.git.contents = c.patches(false)
	return gitOperands(c)
}

func gitShow(c *invocation) *Refusal {
	// REV:PATH prints one file, which gitOperands judges. :/TEXT and REV^{/a:b} name commits.
	commits := len(c.operands) == 0 || slices.ContainsFunc(c.operands, func(t argv.Token) bool {
		return !strings.Contains(t.Value, ":") || strings.HasPrefix(t.Value, ":/") || strings.Contains(t.Value, "{")
	})
	c.use.git.contents = commits && c.patches(true)
	return gitOperands(c)
}

func gitGrep(c *invocation) *Refusal {
	if !c.has("-e") {
		// A "--" before the pattern only ends the flags.
		c.operands, c.dashes = c.afterFirst(), c.dashes-1
	}
	c.use.git.contents = true
	return gitOperands(c)
}

// gitListing is for branch and tag, where an operand creates one unless a flag selects listing.
func gitListing(c *invocation) *Refusal {
	if len(c.operands) > 0 && !c.has("-l", "--list", "--contains", "--no-contains", "--merged", "--no-merged", "--points-at") {
		return refuse(c.operands[0].Index, "without --list this creates "+c.operands[0].Value)
	}
	return gitOperands(c)
}

func gitRemote(c *invocation) *Refusal {
	if len(c.operands) > 0 && (len(c.operands) != 2 || c.operands[0].Value != "get-url" || c.dashes >= 0) {
		return refuse(c.operands[0].Index, "git remote "+c.operands[0].Value+" changes or contacts a remote")
	}
	c.use.git.remotes = true
	return nil
}

// gitConfig keeps to the repository's own settings and to keys that hold no secret, since the user's
// global file lies outside the project.
func gitConfig(c *invocation) *Refusal {
	if len(c.operands) == 0 {
		if !c.has("--local") {
			return refuse(-1, "without --local this prints settings from outside the project")
		}
		c.use.git.remotes = true
		return nil
	}
	key := c.operands[0]
	if key.Index != len(c.args)-1 {
		return refuse(key.Index+1, "this sets "+key.Value)
	}
	if !hasAnyPrefix(key.Value, "user.", "core.", "branch.", "remote.", "init.", "pull.", "push.", "commit.") {
		return refuse(key.Index, key.Value+" may hold a secret")
	}
	c.use.git.remotes = hasAnyPrefix(key.Value, "remote.", "branch.")
	return nil
}
