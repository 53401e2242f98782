package programs

import (
	"slices"
	"strings"
)

// runners holds the programs that start another one which the shell reader does not follow.
func runners() []program {
	return []program{
		{names: "python pypy", plain: true, values: "-c -m -W -X", starts: startsInline(startsModule), rules: inlineRules("python -c", "shutil.rmtree(a)", "print(os.environ)", "print(os.environ.get(a))")},
		{names: "node nodejs", plain: true, values: inlineOptions, starts: startsInline(afterDashes), rules: inlineRules("node -p", "fs.rmSync(a,{recursive:true})", "process.env", "process.env.HOME")},
		{names: "sh bash zsh dash", plain: true, values: "-o -c", starts: startsScript},
		{names: "php xvfb-run unbuffer", starts: startsAfter("")},
		{names: "gtimeout", values: "-k -s", starts: startsAfter("*")},
		{names: "screen", plain: true, values: "-S -c -t", starts: startsAfter("")},
		{names: "tmux", plain: true, values: "-s -t -n -c -L -S", starts: startsAfter("new*|split*|send*")},
		{names: "direnv", starts: startsAfter("exec *")},
		{names: "deploy.sh", rules: []rule{{unless: "-n --dry-run", risk: Remote, traits: needsHost, says: "Runs the project's script {name}",
			yes: "deploy.sh prod; publish.sh", no: "deploy.sh --dry-run"}}},
	}
}

// startsAfter finds the program that follows a subcommand.
func startsAfter(sub string) func(*call) (word, bool) {
	return func(c *call) (word, bool) {
		if !c.takeSubcommand(sub) || len(c.operands) == 0 {
			return word{}, false
		}
		// After an unknown option, a word that the table knows is more likely the program than its value.
		if first := c.operands[0]; first.maybeValue && len(c.operands) > 1 && !strings.Contains(first.text, " ") && lookUp(first.text) == &unlisted {
			return c.operands[1], true
		}
		return c.operands[0], true
	}
}

// startsOption finds the program that is an option's value, or else the one after a subcommand.
func startsOption(names, sub string) func(*call) (word, bool) {
	return func(c *call) (word, bool) {
		if values := c.values(names); len(values) > 0 {
			return values[0], true
		}
		return startsAfter(sub)(c)
	}
}

func afterDashes(c *call) (word, bool) {
	if c.dashes < 0 || c.dashes+1 == len(c.Args) {
		return word{}, false
	}
	return word{index: c.dashes + 1, text: c.Args[c.dashes+1]}, true
}

// startsModule finds the module of python -m, or a script such as manage.py.
func startsModule(c *call) (word, bool) {
	i := slices.IndexFunc(c.options, func(o option) bool { return o.name == "-m" || o.name == "-c" })
	if i >= 0 && (len(c.words) == 0 || c.options[i].value.index < c.words[0].index) {
		return c.options[i].value, c.options[i].name == "-m" && c.options[i].value.text != ""
	}
	return startsScript(c)
}

func startsScript(c *call) (word, bool) {
	if len(c.words) == 0 || c.Args[0] == "-n" || !fits("*.py|*.sh", c.words[0].text) {
		return word{}, false
	}
	return c.words[0], true
}
