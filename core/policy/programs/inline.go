package programs

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Code on an interpreter's command line, or in its here-document, is not parsed. Only the few spellings that leave no doubt are known here.

const inlineOptions = "-c -e -p --eval --print"

// inlineRules are those of an interpreter. The arguments are its option for code, and examples of code.
func inlineRules(start, deletes, prints, neither string) []rule {
	start += " "
	return []rule{
		{when: deletesTreeInline, risk: Destroys, traits: irreversible, says: "Runs code that deletes a folder, with everything inside", yes: start + deletes, no: start + neither},
		printsVariables(printsEnvironmentInline, start+prints, start+neither),
	}
}

// inlineCode returns the code that an interpreter is given. An option after a script's name is the script's.
func inlineCode(c *call) string {
	switch {
	case c.has("-m"):
	case optionComesFirst(inlineOptions)(c):
		return c.values(inlineOptions)[0].text
	case len(c.words) == 0 || c.words[0].text == "-":
		return c.Input
	}
	return ""
}

// stringOrComment takes a string that is left open to the end of its line, or each later quote would search that far again.
var stringOrComment = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)""".*?"""|'''.*?'''|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|#[^\n]*`)
})

// withoutText blanks the strings and comments in code, which only mention a call, as in a script that edits a file.
func withoutText(code string) string {
	if code == "" {
		return ""
	}
	return stringOrComment().ReplaceAllStringFunc(code, func(text string) string { return strings.Repeat(" ", len(text)) })
}

func deletesTreeInline(c *call) bool {
	code := inlineCode(c)
	run := withoutText(code)
	deletes := strings.Contains(run, "rmtree(") || ContainsAny(run, ".rmSync(", ".rm(", ".rmdirSync(") && strings.Contains(run, "recursive")
	return deletes && !ContainsAny(code, "mkdtemp", "/tmp/", "__pycache__")
}

func printsEnvironmentInline(c *call) bool {
	code := withoutText(inlineCode(c))
	return code == "process.env" || ContainsAny(code, "print(os.environ)", "print(dict(os.environ))", "log(process.env)", "stringify(process.env")
}

// startsInline finds a command that inline code spells out for a shell, as in os.system("git push"), or else goes by otherwise.
func startsInline(otherwise func(*call) (word, bool)) func(*call) (word, bool) {
	return func(c *call) (word, bool) {
		code := inlineCode(c)
		run := withoutText(code)
		for _, function := range [...]string{"os.system(", "os.popen(", "subprocess.run(", "subprocess.call(", "check_call(", "check_output(", "execSync(", "spawnSync("} {
			_, rest, _ := strings.Cut(run, function)
			arguments, _, _ := strings.Cut(code[len(code)-len(rest):], ")")
			words := strings.FieldsFunc(arguments, func(r rune) bool { return strings.ContainsRune(" ,[]'\"`", r) })
			if len(words) > 1 {
				return word{text: strings.Join(words, " ")}, true
			}
		}
		return otherwise(c)
	}
}

// ContainsAny reports whether a text has one of the parts.
func ContainsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
