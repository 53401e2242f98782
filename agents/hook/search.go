package hook

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
)

// searchOptions gives the options with which ripgrep opens at least the files that a content search does.
// Every agent's search reads hidden files and follows no link.
type searchOptions func(glob string, args arguments) ([]string, error)

// claudeSearchOptions splits the glob as Claude Code does: at blanks, and at commas where there are no braces.
func claudeSearchOptions(glob string, args arguments) ([]string, error) {
	var options []string
	blank := func(r rune) bool { return unicode.IsSpace(r) && r != '\u0085' || r == '\ufeff' } // JavaScript's \s
	for part := range strings.FieldsFuncSeq(glob, blank) {
		if strings.Contains(part, "{") && strings.Contains(part, "}") {
			options = append(options, "--glob="+part)
			continue
		}
		for pattern := range strings.FieldsFuncSeq(part, func(r rune) bool { return r == ',' }) {
			options = append(options, "--glob="+pattern)
		}
	}
	kind, err := args.text("type")
	if kind != "" {
		options = append(options, "--type="+kind)
	}
	return options, err
}

// geminiSearchOptions allows for git grep in ripgrep's place, to which a glob can also name a folder or an exclusion.
func geminiSearchOptions(glob string, args arguments) (options []string, _ error) {
	if strings.Contains(glob, "*") && glob[0] != ':' && glob[0] != '!' {
		options = append(options, "--glob="+glob)
	}
	if args.set("no_ignore") {
		options = append(options, "--no-ignore")
	}
	return options, nil
}

func plainSearchOptions(glob string, _ arguments) ([]string, error) {
	if glob == "" {
		return nil, nil
	}
	return []string{"--glob=" + glob}, nil
}

// opens gives the arguments with which rg would read the same files as a content search. It is empty for any other tool.
func (t tool) opens(c toolCall, home string) ([]exchange.Arg, error) {
	if t.searchOptions == nil {
		return nil, nil
	}
	roots, rootErr := t.roots(c, home)
	glob, globErr := c.args.text(t.glob)
	options, err := t.searchOptions(glob, c.args)
	if err := errors.Join(rootErr, globErr, err); err != nil {
		return nil, err
	}
	var args []exchange.Arg
	for _, text := range slices.Concat([]string{"--hidden", "--glob=!.git"}, options, []string{"--regexp=.", "--"}, roots) {
		args = append(args, exchange.Arg{Text: text})
	}
	return args, nil
}

// exposure says which credential a search would read, or nothing. Where it may search at all is for policy to say.
func (g Gate) exposure(cwd string, search []exchange.Arg) (string, error) {
	if len(search) == 0 {
		return "", nil
	}
	refusal, err := g.Host.Confine(exchange.Reading{Root: "/", Dir: host.RealPath(cwd), Program: "rg", Args: search})
	if refusal == nil {
		return "", err
	}
	return refusal.Reason, err
}
