package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
)

// constantInput returns the text of a quoted here-document or here-string, which no shell expands.
func constantInput(src *Source, rd *syntax.Redirect, target Word) (string, bool) {
	raw := src.of(rd.Word)
	switch {
	case rd.N != nil || !target.Literal():
		return "", false
	case rd.Op == syntax.WordHdoc:
		return target.Text + "\n", strings.ContainsAny(raw, `'"`)
	}
	delimiter := target.Text
	quoted := raw == "'"+delimiter+"'" || raw == `"`+delimiter+`"` || raw == `\`+delimiter
	if !quoted || !syntax.ValidName("_"+strings.ReplaceAll(delimiter, "-", "_")) || delimiter == "" {
		return "", false
	}
	if rd.Hdoc == nil {
		return "", true
	}
	// The end is found again here as a shell finds it, so that nothing rests on the parser agreeing.
	var body strings.Builder
	length := 0
	for line := range strings.Lines(src.Text[src.span(rd.Hdoc).Start:]) {
		read := line
		if rd.Op == syntax.DashHdoc {
			read = strings.TrimLeft(line, "\t")
		}
		if rest, starts := strings.CutPrefix(read, delimiter); starts {
			if rest == "" || rest == "\n" {
				return body.String(), len(strings.TrimRight(rd.Hdoc.Lit(), "\t")) == length
			}
			if strings.Contains(rest, ")") {
				break // inside a substitution, bash takes such a line for the end too
			}
		}
		body.WriteString(read)
		length += len(line)
	}
	return "", false
}

// constantOutput returns the value of "$(cat <<'EOF' … EOF)", with which agents write a text of several lines.
// It adds the cat to the plan, since the value holds only if that is the real one.
func (r *reader) constantOutput(subst *syntax.CmdSubst, sc Scope, at Place) (string, bool) {
	if subst.Backquotes || subst.TempFile || subst.ReplyVar || len(subst.Stmts) != 1 {
		return "", false
	}
	stmt := subst.Stmts[0]
	expr, simple := stmt.Cmd.(*syntax.CallExpr)
	if !simple || !namesCat(sc.Source.of(expr)) || len(stmt.Redirs) != 1 || stmt.Background || stmt.Negated {
		return "", false
	}
	rd := stmt.Redirs[0]
	if rd.Op != syntax.Hdoc && rd.Op != syntax.DashHdoc {
		return "", false
	}
	delimiter := Word{Text: strings.Trim(sc.Source.of(rd.Word), `'"\`)}
	text, constant := constantInput(sc.Source, rd, delimiter)
	if !constant || r.files.Machine.OldBash && endsEarlyInOldBash(text) || !r.deeper(&sc) {
		return "", false
	}
	r.stmt(stmt, sc, at)
	r.Calls[len(r.Calls)-1].Inlined = true
	return strings.TrimRight(text, "\n"), true
}

// namesCat reports whether a simple command is nothing but cat, by its name or by a plain path.
func namesCat(text string) bool {
	return pathname.Base(text) == "cat" && exchange.Quote(text, true) == text
}

// endsEarlyInOldBash reports whether bash 3.2 could run a part of a here-document that is inside a substitution.
// It looks for the closing parenthesis without knowing of the document, and expands what follows.
func endsEarlyInOldBash(text string) bool {
	for i := range len(text) {
		if text[i] != ')' {
			continue
		}
		open := strings.LastIndexAny(text[:i], "()'\"`\\#\n")
		paired := open >= 0 && text[open] == '(' && (open == 0 || text[open-1] != '\\')
		if !paired {
			return strings.ContainsAny(text[i:], "\"`$")
		}
	}
	return false
}
