package programs

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// versionControl holds the version control systems and their hosts.
func versionControl() []program {
	return []program{{
		names:  "git",
		values: "-C -c --git-dir --work-tree --namespace --super-prefix --config-env --attr-source --repo --push-option --receive-pack --source --exclude --message --file",
		switches: `-p -P -f -u -n -d -D -q -v -X -r -a -A -M -S -W --paginate --no-pager --bare --no-replace-objects --no-lazy-fetch
		--no-optional-locks --no-advice --literal-pathspecs --glob-pathspecs --noglob-pathspecs --icase-pathspecs --force
		--force-with-lease --force-if-includes --set-upstream --delete --tags --follow-tags --all --mirror --prune --atomic
		--no-verify --quiet --verbose --hard --staged --worktree --cached --global --system --local --add --unset --ours --theirs
		--recursive --recurse-submodules`,
		starts: gitStarts, paths: gitRepository,
		rules: []rule{
			{sub: "push", with: "--mirror --prune", unless: gitDryRun, risk: Remote, traits: irreversible | needsHost,
				says: "Overwrites and deletes branches on {1|the remote} to match this copy", yes: "git push --mirror backup", no: "git push --all"},
			{sub: "push", unless: gitDryRun, when: pushDeletes, risk: Remote, traits: irreversible | needsHost, say: pushSentence("Deletes", "on"),
				yes: "git push origin --delete old; git push origin :old", no: "git push origin a:b"},
			{sub: "push", unless: gitDryRun, when: pushForces, risk: Remote, traits: irreversible | needsHost, say: pushSentence("Overwrites", "on"),
				yes: "git push --force origin main; git -C lib push -uf; git push origin +main; git push --force-with-lease=main:abc", no: "git push -n -f"},
			{sub: "push", unless: gitDryRun, risk: Remote, traits: needsHost, say: pushSentence("Pushes", "to"),
				yes: "git push; git --no-pager -c a=b push -u origin HEAD; git --new-option x push", no: "git stash push; git log --grep push; git push --help"},
			{sub: "push", traits: needsHost, yes: "git push --dry-run", no: "git push"},
			{sub: "lfs|subtree|svn|p4 push|dcommit|submit", risk: Remote, traits: needsHost, says: "Sends commits or files to the remote, with git {sub}",
				yes: "git subtree push --prefix dist origin pages; git svn dcommit", no: "git lfs pull"},
			{sub: "send-email|send-pack|imap-send", unless: "--dry-run", risk: Remote, traits: irreversible | needsHost, says: "Sends commits off this machine, with git {sub}",
				yes: "git send-email HEAD~2", no: "git format-patch HEAD~2"},
			{sub: "clone|fetch|pull|ls-remote", when: mayNeedLogin, traits: needsHost, paths: cloneTarget, yes: "git clone git@x.test:a/b; git fetch", no: "git fetch https://x.test/a; git clone ../a"},
			{sub: "remote|submodule add|remove|rm|rename|update", traits: needsHost, yes: "git remote add up https://x.test/a; git submodule update", no: "git remote show"},
			{sub: "clone", paths: cloneTarget, yes: "git clone https://x.test/a ../a", no: "git init"},

			{sub: "reset", with: "--hard", risk: Destroys, traits: irreversible | local, says: "Discards all uncommitted changes[ and moves the branch to {1}]",
				yes: "git reset --hard; git reset HEAD~1 --hard; git reset --har", no: "git reset --soft HEAD~1; git reset a.go"},
			{sub: "clean", unless: gitDryRun, with: "-x -X", risk: Destroys, traits: irreversible | local, paths: deletesOperandsOrHere,
				says: "Deletes untracked and ignored files[ in {*}]", yes: "git clean -fdx", no: "git clean -ndx"},
			{sub: "clean", unless: gitDryRun, risk: Destroys, traits: irreversible | local, says: "Deletes untracked files[ in {*}]", yes: "git clean -fd", no: "git clean -n"},
			{sub: "read-tree", with: "-u", risk: Destroys, traits: irreversible | local, says: "Overwrites uncommitted changes", yes: "git read-tree -u --reset HEAD", no: "git read-tree HEAD"},
			{sub: "checkout|switch", with: "-f --force --discard-changes", risk: Destroys, traits: irreversible | local, says: "Discards all uncommitted changes",
				yes: "git checkout -f main; git switch --discard-changes main", no: "git switch main"},
			{sub: "checkout|worktree", with: "-B", risk: Destroys, traits: local, says: "Overwrites the branch {-B|of that name}, if there is one",
				yes: "git checkout -B main origin/main; git worktree add -B main ../w", no: "git checkout -b fix; git diff -B"},
			{sub: "switch", with: "-C --force-create", when: forcesCreation, risk: Destroys, traits: local, says: "Overwrites a branch, if there is one of that name",
				yes: "git switch -C main HEAD~2; git switch --force-create main; git -C lib switch -C main", no: "git switch -c fix; git -C lib switch main"},
			{sub: "checkout", unless: "-b -B -t --track --orphan --detach", when: checksOutPaths, risk: Destroys, traits: irreversible | local, say: discardSentence,
				yes: "git checkout .; git checkout -- a; git checkout HEAD src/a.py; git checkout src/; git checkout --", no: "git checkout main; git checkout -b fix/a.py; git checkout v1.2.3; git checkout release/1.x"},
			{sub: "restore", when: restoresFiles, risk: Destroys, traits: irreversible | local, says: "Discards uncommitted changes to {*}",
				yes: "git restore a.go; git restore -SW .", no: "git restore --staged a.go"},
			{sub: "rm", with: "-f --force", unless: "--cached -n", risk: Destroys, traits: irreversible | local, says: "Deletes {*}, with any uncommitted changes",
				yes: "git rm -rf src", no: "git rm a.go; git rm -rf --cached src"},
			{sub: "stash drop|clear", risk: Destroys, traits: irreversible | local, says: "Discards stashed changes", yes: "git stash drop; git stash clear", no: "git stash pop"},
			{sub: "branch", when: deletesUnmerged, risk: Destroys, traits: irreversible | local, says: "Deletes the branch {*}, merged or not",
				yes: "git branch -D old; git branch --delete --force old", no: "git branch -d old"},
			{sub: "branch", when: overwritesBranch, risk: Destroys, traits: local, says: "Overwrites a branch: {*}",
				yes: "git branch -f main HEAD~3; git branch -M old main", no: "git branch -M main; git branch -m old new"},
			{sub: "worktree remove", with: "-f --force", risk: Destroys, traits: irreversible | local, paths: deletesOperandsOrHere,
				says: "Deletes the worktree {1}, with any uncommitted changes", yes: "git worktree remove --force ../w", no: "git worktree remove ../w"},
			{sub: "submodule deinit", with: "-f --force", risk: Destroys, traits: irreversible | local, says: "Deletes submodules' files, with any uncommitted changes",
				yes: "git submodule deinit -f lib", no: "git submodule update --init"},
			{sub: "filter-branch|filter-repo", unless: "--analyze --dry-run", risk: Destroys, traits: irreversible | local, says: "Rewrites the repository's history",
				yes: "git filter-repo --path a", no: "git filter-repo --analyze"},
			{sub: "reflog expire|delete|drop", risk: Destroys, traits: irreversible | local, says: "Erases the record that lost commits are recovered from",
				yes: "git reflog expire --expire=now --all", no: "git reflog"},
			{sub: "gc|prune", unless: gitDryRun, when: prunesNow, risk: Destroys, traits: irreversible | local, says: "Erases commits that no branch holds",
				yes: "git gc --prune=now; git prune", no: "git gc"},
			{sub: "update-ref", with: "-d", risk: Destroys, traits: irreversible | local, says: "Deletes the reference {1}", yes: "git update-ref -d refs/heads/a", no: "git update-ref refs/a HEAD"},

			{sub: "config", with: "--global --system", when: writesConfig, risk: System, says: "Changes git's settings for every repository",
				yes: "git config --global user.name A; git config --global --unset a.b", no: "git config --global user.name; git config --global --list; git config user.name A"},
			{sub: "config", when: setsCommand, risk: Hidden, says: "Changes which programs git runs in this repository",
				yes: "git config core.hooksPath /x; git config set alias.s !sh", no: "git config core.hooksPath; git config user.email a@x.test"},
			{sub: "remote set-url", risk: Remote, traits: needsHost, says: "Points {1} at {2}, so that later pushes go there", yes: "git remote set-url origin https://x.test/a", no: "git remote -v"},
			{sub: "credential|credential-*", when: anyOperand("fill|get"), risk: Credential, traits: needsHost, says: "Prints a stored git password",
				yes: "git credential fill; git credential-osxkeychain get", no: "git credential-cache exit"},
			{sub: "show|cat-file|diff|blame|add", unless: "--stat --name-only --name-status", paths: showsFiles, yes: "git show HEAD:a; git diff a", no: "git diff --stat a"},
			{when: definesShellAlias, risk: Hidden, says: "Runs a shell command under a git alias", yes: "git -c alias.x=!sh x", no: "git -c color.ui=never log"},
		},
	}, {
		names: "gh glab tea", needsHost: true, where: "[ in {-R --repo}]",
		values:   "-R --repo -X --method -f -F --field --raw-field -H --header -q --jq -t --title -b --body --input --hostname --json --template",
		switches: "--squash --merge --rebase --admin --auto --yes -y -d --delete-branch --paginate --fill --draft --public",
		rules: []rule{
			{sub: "auth token", risk: Credential, says: "Prints your token for {name}", yes: "gh auth token", no: "gh auth status"},
			{sub: "auth status", with: "-t --show-token", risk: Credential, says: "Prints your token for {name}", yes: "gh auth status --show-token", no: "gh auth status"},
			{sub: "auth login|logout|refresh|switch|setup-git", risk: System, says: "Changes who {name} is signed in as", yes: "gh auth logout", no: "gh auth status"},
			{sub: "extension|ext install|upgrade", risk: Installs, says: "Installs the {name} extension {1}", yes: "gh extension install a/b", no: "gh extension list"},
			{sub: "api", when: apiDeletes, risk: Remote, traits: irreversible, says: "Deletes {1} through the host's API", yes: "gh api -X DELETE repos/a/b", no: "gh api repos/a/b"},
			{sub: "api", when: apiWrites, risk: Remote, says: "Changes {1} through the host's API",
				yes: "gh api repos/a/b/issues -f title=x; gh api --method PUT x; gh api graphql -f query=mutation{x}", no: "gh api -X GET search/issues -f q=x; gh api graphql -f query={viewer{login}}"},
			{sub: "pr|mr merge", risk: Remote, traits: irreversible, says: "Merges the pull request {1|of this branch}", yes: "gh pr merge 12 --squash; gh pr -R a/b merge; glab mr merge 3", no: "gh pr view 12"},
			{sub: "pr|mr create|new", unless: "--dry-run", risk: Remote, says: "Opens a pull request[ into {-B --base}]", yes: "gh pr create --fill", no: "gh pr list"},
			{sub: "release create|upload", risk: Remote, traits: irreversible, says: "Publishes the release {1}", yes: "gh release create v1", no: "gh release download v1"},
			{sub: "gist|snippet create|new", risk: Remote, traits: irreversible, paths: readsOperands, says: "Uploads {*} as a gist", yes: "gh gist create a.txt", no: "gh gist view 1"},
			{sub: "* delete|delete-asset|remove", risk: Remote, traits: irreversible, says: "Deletes on the host: {sub}[ {1}]", yes: "gh repo delete a/b --yes; gh secret remove A", no: "gh search issues delete"},
			{sub: "secret|variable set", risk: Remote, traits: irreversible, says: "Sets {1} on the host", yes: "gh secret set KEY -b x", no: "gh secret list"},
			{sub: "workflow|run|ci run|rerun|retry|trigger", risk: Remote, says: "Starts the workflow {1|again}", yes: "gh workflow run deploy.yml", no: "gh run watch 1"},
			{sub: "api|search|status|browse|help|version|completion|config|alias", yes: "gh search prs x; gh api user", no: "gh issue close 1"},
			{sub: "* list|ls|view|status|diff|checks|checkout|clone|download|watch|get|trace|logs|verify|set-default|item-list|field-list|search", yes: "gh pr checks; gh run view 1 --log", no: "gh pr ready"},
			{sub: "* *", unless: "--dry-run", risk: Remote, says: "Acts on the host in your name: {sub}[ {1}]", yes: "gh issue comment 1 -b hi; gh repo edit --visibility public", no: "gh issue list; gh pr"},
		},
	}, {
		names: "hg sl", values: "-R --repository --cwd --config -r --rev",
		rules: []rule{
			{sub: "push", risk: Remote, traits: needsHost, says: "Pushes commits to {1|the remote}", yes: "hg -R lib push", no: "hg pull"},
			{sub: "purge|strip|rollback", risk: Destroys, traits: irreversible | local, says: "Discards files or commits, with {name} {sub}", yes: "hg purge", no: "hg status"},
			{sub: "update|up|revert", with: "-C --clean --no-backup", risk: Destroys, traits: irreversible | local, says: "Discards uncommitted changes", yes: "hg update -C", no: "hg update"},
		},
	}, {
		names: "svn", aliases: "ci=commit", values: "-m --message --username --password",
		rules: []rule{
			{sub: "commit|import", risk: Remote, traits: needsHost, says: "Commits to the Subversion server", yes: "svn ci -m x", no: "svn update"},
			{sub: "delete|del|rm|move|mv|copy|cp|mkdir", when: anyOperand("http*|svn*|^/*"), risk: Remote, traits: needsHost, says: "Changes {last} on the Subversion server",
				yes: "svn rm https://x.test/a -m x", no: "svn rm a"},
			{sub: "revert", risk: Destroys, traits: irreversible | local, says: "Discards uncommitted changes to {*}", yes: "svn revert -R .", no: "svn diff"},
		},
	}, {
		names: "jj", values: "-R --repository",
		rules: []rule{{sub: "git push", unless: "--dry-run", risk: Remote, traits: needsHost, says: "Pushes commits to {--remote|the remote}", yes: "jj git push", no: "jj git fetch"}},
	}}
}

const gitDryRun = "-n --dry-run"

// gitAlias returns git's arguments with an alias that -c defines spelled out, or nil if the call uses none.
func gitAlias(c *call) []string {
	if c.Name != "git" || len(c.words) == 0 {
		return nil
	}
	used := c.words[0]
	for _, setting := range slices.Backward(c.values("-c")) {
		name, value, _ := strings.Cut(setting.text, "=")
		if strings.EqualFold(name, "alias."+used.text) && !strings.HasPrefix(value, "!") {
			return slices.Concat(c.Args[:used.index], strings.Fields(value), c.Args[used.index+1:])
		}
	}
	return nil
}

func gitStarts(c *call) (word, bool) {
	options := "--exec"
	if c.takeSubcommand("rebase") {
		options += " -x"
	}
	return startsOption(options, "submodule|bisect foreach|run")(c)
}

// gitRepository notes the repository that a call works in, which need not be the project's.
func gitRepository(c *call) {
	const changes = "add|am|apply|checkout|cherry-pick|commit|merge|mv|pull|rebase|reset|restore|revert|rm|stash|switch"
	if len(c.words) == 0 {
		return
	}
	// After the subcommand, -C means something else.
	places := slices.DeleteFunc(c.values("-C --git-dir --work-tree"), func(w word) bool { return w.index > c.words[0].index })
	onlyReads := c.takeSubcommand("stash list|show") || c.has("--help --dry-run --check")
	if c.takeSubcommand(changes) && !onlyReads {
		c.touches(Writes, false, orHere(places)...)
		return
	}
	c.touches(Reads, false, places...)
}

func definesShellAlias(c *call) bool {
	return slices.ContainsFunc(c.values("-c"), func(w word) bool { return strings.HasPrefix(w.text, "alias.") && strings.Contains(w.text, "=!") })
}

func pushDeletes(c *call) bool { return c.mayHave("-d --delete") || anyOperand(":*")(c) }
func pushForces(c *call) bool {
	return c.mayHave("-f --force --force-with-lease") || anyOperand("+*")(c)
}

// pushSentence names the remote's branches that a push changes.
func pushSentence(verb, preposition string) func(*call) string {
	return func(c *call) string {
		operands := texts(slices.DeleteFunc(slices.Clone(c.operands), func(w word) bool { return c.Args[w.index-1] == "-o" }))
		remote, branches := "the remote", []string(nil)
		if len(operands) > 0 {
			remote = show(operands[0])
			for _, refspec := range operands[1:] {
				target := strings.TrimPrefix(refspec[strings.LastIndexByte(refspec, ':')+1:], "+")
				if target == "HEAD" {
					target = "this branch"
				}
				branches = append(branches, strings.TrimPrefix(target, "refs/heads/"))
			}
		}
		if c.has("--all --branches") {
			branches = append(branches, "every branch")
		}
		if c.has("--tags") {
			branches = append(branches, "every tag")
		}
		return verb + " " + cmp.Or(enumerate(branches), "this branch") + " " + preposition + " " + remote
	}
}

// mayNeedLogin leaves out a remote that is given as a web address or a folder. One that is only named may be reached by SSH.
func mayNeedLogin(c *call) bool {
	return !anyOperand("http://*|https://*|file://*|/*|.|./*|../*")(c) || anyOperand("ssh://*|git@*")(c)
}

func cloneTarget(c *call) {
	switch {
	case c.sub[0] != "clone":
	case len(c.operands) > 1 && !c.operands[len(c.operands)-2].maybeValue:
		c.touches(Writes, true, c.operands[len(c.operands)-1])
	default:
		c.writesHere("-C")
	}
}

// showsFiles notes the files whose content git prints or stores, as in git show HEAD:path. A path after ":!" is one to leave out.
func showsFiles(c *call) {
	for _, w := range c.operands {
		if !strings.HasPrefix(w.text, ":") {
			w.text = w.text[strings.IndexByte(w.text, ':')+1:]
			c.touches(Reads, false, w)
		}
	}
}

// checkedOutPaths returns the operands of git checkout that are files. Without "--", one counts if it exists or looks like a file.
func checkedOutPaths(c *call) []word {
	if c.dashes >= 0 {
		return slices.DeleteFunc(slices.Clone(c.operands), func(w word) bool { return w.index < c.dashes })
	}
	first := c.operand(0)
	extension := path.Ext(first)
	if fits("origin/*|dependabot/*|renovate/*", first) {
		return c.after(1)
	}
	if c.Exists != nil && c.Exists(first) || fits(".|./*|../*|*/|*Makefile|*Dockerfile|*Gemfile|LICENSE|README|$(git diff*|$(git ls-files*", first) ||
		strings.Contains(first, "*") || extension != ".x" && extension != "" && !strings.ContainsAny(extension, "0123456789-") {
		return c.operands
	}
	return c.after(1)
}

// checksOutPaths also holds for a call with no operands, to which xargs adds the files.
func checksOutPaths(c *call) bool { return len(checkedOutPaths(c)) > 0 || !hasOperands(c) }

func discardSentence(c *call) string {
	return "Discards uncommitted changes to " + cmp.Or(enumerate(texts(checkedOutPaths(c))), "the files that it is given")
}

func restoresFiles(c *call) bool { return !c.has("-S --staged") || c.has("-W --worktree") }
func prunesNow(c *call) bool     { return c.sub[0] == "prune" || listed("now all", c.value("--prune")) }

func deletesUnmerged(c *call) bool {
	return c.has("-D") || c.has("-d --delete") && c.has("-f --force")
}

// overwritesBranch leaves out "git branch -M main", with which a new repository names its only branch.
func overwritesBranch(c *call) bool {
	return c.has("-f --force") || c.has("-M -C") && len(c.operands) > 1
}

// forcesCreation tells the -C of git switch from git's own, which comes before the subcommand.
func forcesCreation(c *call) bool {
	return c.mayHave("--force-create") || slices.ContainsFunc(c.values("-C"), func(w word) bool { return w.index > c.words[0].index })
}

func writesConfig(c *call) bool {
	if c.has("--get --get-all --get-regexp --list -l") || listed("get list", c.operand(0)) {
		return false
	}
	return len(c.operands) > 1 || c.has("--unset --unset-all --remove-section -e --edit")
}

func setsCommand(c *call) bool {
	return writesConfig(c) && slices.ContainsFunc(c.operands, func(w word) bool {
		return fits("core.hookspath|core.fsmonitor|core.sshcommand|credential.helper|alias.*|filter.*|include.path", strings.ToLower(w.text))
	})
}

func apiDeletes(c *call) bool { return strings.EqualFold(c.value("-X --method"), "DELETE") }

func apiWrites(c *call) bool {
	fields := c.values("-f -F --field --raw-field")
	if c.operand(0) == "graphql" {
		return c.has("--input") || slices.ContainsFunc(fields, func(w word) bool { return strings.Contains(w.text, "mutation") || strings.HasPrefix(w.text, "query=@") })
	}
	if method := c.value("-X --method"); method != "" {
		return !strings.EqualFold(method, "GET")
	}
	return len(fields) > 0 || c.has("--input")
}

func deletesOperandsOrHere(c *call) { c.touches(Deletes, true, orHere(c.operands)...) }
func readsOperands(c *call)         { c.touches(Reads, false, c.operands...) }
