package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
)

// maxOperators bounds a run of arithmetic or test operators, each of which nests the ones before it.
const maxOperators = 1000

func (s *Source) span(node syntax.Node) approval.Span {
	end := min(int(node.End().Offset()), len(s.Text))
	return approval.Span{Start: min(int(node.Pos().Offset()), end), End: end}
}

func (s *Source) of(node syntax.Node) string {
	span := s.span(node)
	return s.Text[span.Start:span.End]
}

// text adds the calls in sc.Source.
func (r *reader) text(sc Scope, at Place) {
	text := sc.Source.Text
	for _, trap := range [...]struct{ bytes, why string }{
		{"\r", "a carriage return is part of a word to the shell; save the command with Unix line endings"},
		{"$\\\n", "a line is continued just after a dollar sign"},
	} {
		if i := strings.Index(text, trap.bytes); i >= 0 && !sc.Guessed {
			r.note(Gap{Kind: NotUnderstood, Why: trap.why, Source: sc.Source, Span: approval.Span{Start: i, End: i + len(trap.bytes)}})
		}
	}
	file, err := parse(text)
	switch {
	case errors.Is(err, exchange.ErrTooDeep):
		r.note(Gap{Kind: TooDeep})
	case err != nil:
		r.unparsable(err, sc, at)
	case len(file.Stmts) == 0 && !sc.Guessed:
		r.note(Gap{Kind: NotUnderstood, Why: "the command is empty"})
	default:
		for i, stmt := range file.Stmts {
			file.Stmts[i] = nil // so that a long text's tree and its plan are not both held whole
			ok, failed := r.stmt(stmt, sc, at)
			at = ok.or(failed)
		}
	}
}

// statement adds a call that the shell itself makes.
func (r *reader) statement(c *Call) (ok, failed Place) {
	if !c.Guessed {
		r.guesses = MaxGuesses
	}
	return r.launch(c, true)
}

// unparsable says where the text broke. A shell still runs the lines before that, so their words are kept.
func (r *reader) unparsable(err error, sc Scope, at Place) {
	text := sc.Source.Text
	if !sc.Guessed {
		gap := Gap{Kind: NotUnderstood, Why: "the command cannot be parsed", Detail: err.Error()}
		if broke, ok := errors.AsType[syntax.ParseError](err); ok {
			start := min(int(broke.Pos.Offset()), len(text))
			gap.Source, gap.Span = sc.Source, approval.Span{Start: start, End: min(start+1, len(text))}
			gap.Why += fmt.Sprintf(" at line %d, column %d", broke.Pos.Line(), broke.Pos.Col())
			gap.Detail = broke.Text
		}
		r.note(gap)
		r.note(Gap{Kind: SyntaxError})
		r.note(Gap{Kind: Unnamed})
	}
	sc.Guessed = true
	whole := approval.Span{End: len(text)}
	bare := strings.NewReplacer(`'`, "", `"`, "", `\`, "").Replace(text)
	for line := range strings.FieldsFuncSeq(bare, func(c rune) bool { return strings.ContainsRune("\n;&|()`", c) }) {
		c := &Call{Scope: sc, Span: whole, At: at}
		for field := range strings.FieldsFuncSeq(line, func(c rune) bool { return strings.ContainsRune(" \t<>", c) }) {
			if len(c.Words) > 0 || !syntax.IsKeyword(field) {
				c.Words = append(c.Words, Word{Text: field, Span: whole})
			}
		}
		if len(c.Words) > 0 {
			c.Program = &lookup.Program{Name: pathname.Base(c.Words[0].Text)}
			r.add(c)
		}
	}
}

// stmt adds a statement's calls, and returns where the shell is after it succeeds and after it fails.
func (r *reader) stmt(stmt *syntax.Stmt, sc Scope, at Place) (ok, failed Place) {
	// A chain leans left, as deep as it is long, so it is unrolled.
	var chain []*syntax.BinaryCmd
	for {
		if stmt.Background || stmt.Negated {
			r.notUnderstood(sc, sc.Source.span(stmt), "a command in the background or after ! is not checked")
		}
		link, isChain := stmt.Cmd.(*syntax.BinaryCmd)
		if !isChain || len(stmt.Redirs) > 0 {
			break
		}
		chain, stmt = append(chain, link), link.X
	}
	ok, failed = r.single(stmt, sc, at)
	for _, link := range slices.Backward(chain) {
		switch link.Op {
		case syntax.AndStmt:
			nextOK, nextFailed := r.stmt(link.Y, sc, ok)
			ok, failed = nextOK, failed.or(nextFailed)
		case syntax.OrStmt:
			if len(failed.Dirs) == 0 { // never reached, but still judged
				r.stmt(link.Y, sc, ok)
				continue
			}
			nextOK, nextFailed := r.stmt(link.Y, sc, failed)
			ok, failed = ok.or(nextOK), nextFailed
		default:
			if link.Op != syntax.Pipe {
				start := min(int(link.OpPos.Offset()), len(sc.Source.Text)-2)
				r.notUnderstood(sc, approval.Span{Start: start, End: start + 2}, "this redirection is not allowed without asking")
			}
			// Each part has a shell of its own, except that zsh keeps the last.
			fed := sc
			fed.Stdin = Piped
			last, _ := r.stmt(link.Y, fed, at)
			ok = at.or(last)
			failed = ok
		}
	}
	return ok, failed
}

// single adds a statement that is not a chain.
func (r *reader) single(stmt *syntax.Stmt, sc Scope, at Place) (ok, failed Place) {
	if r.tooDeep() {
		return at, at
	}
	if slices.ContainsFunc(stmt.Redirs, feedsStdin) {
		sc.Stdin = Redirected
	}
	c := &Call{Scope: sc, Span: sc.Source.span(stmt), At: at}
	expr, simple := stmt.Cmd.(*syntax.CallExpr)
	if simple {
		c.Span = sc.Source.span(expr)
		c.Words = make([]Word, len(expr.Args))
		for i, arg := range expr.Args {
			c.Words[i] = r.word(arg, sc, at)
		}
		c.Env = slices.Clip(c.Env)
		for _, a := range expr.Assigns {
			r.assign(&c.Scope, r.assignment(a, sc, at))
		}
	}
	for _, rd := range stmt.Redirs {
		r.redirect(c, rd)
	}
	if len(c.Words) > 0 {
		ok, failed = r.statement(c)
		if len(stmt.Redirs) > 0 {
			failed = failed.or(at)
		}
		return ok, failed
	}
	c.Role = Names
	r.add(c)
	if simple || stmt.Cmd == nil {
		for _, a := range c.Env[min(len(sc.Env), len(c.Env)):] {
			r.values[a.Name] = append(r.values[a.Name], a.Value)
		}
		r.notUnderstood(sc, c.Span, "an assignment or redirection with no command is not checked")
		return at, at
	}
	after := r.opaque(stmt.Cmd, sc, at)
	if decl, ok := stmt.Cmd.(*syntax.DeclClause); ok {
		r.declaration(decl, sc, at)
	}
	return after, after
}

// declaration adds export, declare or the like as a call if it assigns nothing, since it may then print variables.
func (r *reader) declaration(decl *syntax.DeclClause, sc Scope, at Place) {
	name := Word{Text: decl.Variant.Value, Span: sc.Source.span(decl.Variant)}
	c := &Call{Scope: sc, Span: sc.Source.span(decl), Words: []Word{name}, At: at, Program: &lookup.Program{Name: name.Text}}
	for _, arg := range decl.Args {
		if !arg.Naked {
			return
		}
		c.Words = append(c.Words, Word{Text: sc.Source.of(arg), Span: sc.Source.span(arg)})
	}
	r.add(c)
}

func (r *reader) assignment(a *syntax.Assign, sc Scope, at Place) Assignment {
	out := Assignment{Source: sc.Source, Span: sc.Source.span(a)}
	if a.Name != nil {
		out.Name = a.Name.Value
	}
	switch {
	case a.Append || a.Index != nil || a.Array != nil:
		r.opaque(a, sc, at)
	case a.Value != nil:
		out.Value = r.word(a.Value, sc, at)
	}
	return out
}

// opaque notes a construct that is not understood, and adds the calls and words inside it, which the
// denylist and the guard still have to see. It returns where the shell may be afterwards.
func (r *reader) opaque(root syntax.Node, sc Scope, at Place) Place {
	r.notUnderstood(sc, sc.Source.span(root), construct(root))
	if !r.deeper(&sc) {
		return at
	}
	if _, ok := root.(*syntax.CmdSubst); ok {
		sc.Substituted = true
	}
	now, operators := at, 0
	loopVariable, listed := loopOver(root)
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == root || r.tooDeep() {
			return !r.tooDeep()
		}
		switch node := node.(type) {
		case *syntax.Stmt:
			ok, failed := r.stmt(node, sc, now)
			now = ok.or(failed)
		case *syntax.Word:
			w := r.word(node, sc, now)
			if listed > 0 {
				r.values[loopVariable] = append(r.values[loopVariable], w)
				listed--
			}
			r.add(&Call{Scope: sc, Role: Names, Span: w.Span, Words: []Word{w}, At: now})
		case *syntax.Assign: // of export or local
			if node.Name != nil && node.Value != nil && node.Index == nil {
				w := r.word(node.Value, sc, now)
				r.values[node.Name.Value] = append(r.values[node.Name.Value], w)
				r.add(&Call{Scope: sc, Role: Names, Span: w.Span, Words: []Word{w}, At: now})
				return false
			}
			return true
		case *syntax.ParenArithm, *syntax.ParenTest:
			r.opaque(node, sc, now)
		case *syntax.BinaryArithm, *syntax.UnaryArithm, *syntax.BinaryTest, *syntax.UnaryTest:
			operators++
			if operators > maxOperators {
				r.note(Gap{Kind: TooDeep})
			}
			return true
		default:
			return true
		}
		return false
	})
	switch root.(type) {
	case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst:
		return at
	}
	return at.or(now)
}

// loopOver returns a for loop's variable and the number of words in its list, which are its first words.
func loopOver(node syntax.Node) (variable string, words int) {
	if loop, ok := node.(*syntax.ForClause); ok {
		if list, ok := loop.Loop.(*syntax.WordIter); ok {
			return list.Name.Value, len(list.Items)
		}
	}
	return "", 0
}

func construct(node syntax.Node) string {
	switch node.(type) {
	case *syntax.CmdSubst, *syntax.ProcSubst:
		return "command substitution runs a command whose result cannot be checked"
	case *syntax.ParamExp:
		return "only plain variables such as $NAME are checked"
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause:
		return "arithmetic can set variables and run commands"
	case *syntax.Assign, *syntax.DeclClause:
		return "this assignment can change what later words mean"
	case *syntax.FuncDecl:
		return "a function can change what a name runs"
	case *syntax.ForClause, *syntax.WhileClause:
		return "a loop is not checked"
	case *syntax.Subshell, *syntax.Block:
		return "a group of commands is not checked"
	case *syntax.IfClause, *syntax.CaseClause, *syntax.TestClause:
		return "a condition is not checked"
	}
	return "this shell syntax is not checked"
}
