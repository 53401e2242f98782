package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"approvalbot/core/approval"
)

// maxOperators bounds a run of arithmetic or test operators, each of which nests the ones before it.
const maxOperators = 1000

func (s *source) span(node syntax.Node) approval.Span {
	end := min(int(node.End().Offset()), len(s.text))
	return approval.Span{Start: min(int(node.Pos().Offset()), end), End: end}
}

func (s *source) of(node syntax.Node) string {
	span := s.span(node)
	return s.text[span.Start:span.End]
}

// text adds the calls in sc.src.
func (p *plan) text(sc scope, at place) {
	text := sc.src.text
	if p.plainWords(sc, at) {
		return
	}
	for _, trap := range [...]struct{ bytes, why string }{
		{"\r", "a carriage return is part of a word to the shell; save the command with Unix line endings"},
		{"$\\\n", "a line is continued just after a dollar sign"},
	} {
		if i := strings.Index(text, trap.bytes); i >= 0 && p.fault == nil && !sc.guessed {
			p.fault = &miss{why: trap.why, span: sc.src.locate(approval.Span{Start: i, End: i + len(trap.bytes)})}
		}
	}
	file, err := parse(text)
	switch {
	case errors.Is(err, ErrTooDeep):
		p.tooDeep = true
	case err != nil:
		p.unparsable(err, sc, at)
	case len(file.Stmts) == 0 && p.fault == nil && !sc.guessed:
		p.fault = &miss{why: "the command is empty"}
	default:
		for _, stmt := range file.Stmts {
			ok, failed := p.stmt(stmt, sc, at)
			at = ok.or(failed)
		}
	}
}

// plainWords adds a text that is only words with no special character, as many commands are, without
// the cost of parsing it. It reports whether the text was one.
func (p *plan) plainWords(sc scope, at place) bool {
	text := sc.src.text
	for i := range len(text) {
		if c := text[i]; !nameByte(c) && c != '/' && c != ' ' && c != ':' && c != ',' {
			return false
		}
	}
	first, _, _ := strings.Cut(text, " ")
	if first == "" || text[len(text)-1] == ' ' || syntax.IsKeyword(first) || first == "elif" || first == "nameref" || builtinKind(first) == stateful {
		return false
	}
	c := p.newCall(sc, approval.Span{End: len(text)}, at)
	c.words = take(&p.spareWords, strings.Count(text, " ")+1)[:0]
	offset := 0
	for field := range strings.SplitSeq(text, " ") {
		if field != "" {
			c.words = append(c.words, word{text: field, span: approval.Span{Start: offset, End: offset + len(field)}})
		}
		offset += len(field) + 1
	}
	p.statement(c)
	return true
}

// statement adds a call that the shell itself makes.
func (p *plan) statement(c *call) (ok, failed place) {
	if !c.guessed {
		p.guesses = maxGuesses
	}
	return p.launch(c, true)
}

// unparsable says where the text broke. A shell still runs the lines before that, so their words are kept.
func (p *plan) unparsable(err error, sc scope, at place) {
	text := sc.src.text
	if p.fault == nil && !sc.guessed {
		p.fault = &miss{why: "the command cannot be parsed: " + brief(err.Error())}
		if broke, ok := errors.AsType[syntax.ParseError](err); ok {
			start := min(int(broke.Pos.Offset()), len(text))
			p.fault.span = sc.src.locate(approval.Span{Start: start, End: min(start+1, len(text))})
			p.fault.why = fmt.Sprintf("the command cannot be parsed at line %d, column %d: %s",
				broke.Pos.Line(), broke.Pos.Col(), brief(broke.Text))
		}
	}
	p.blind = p.blind || !sc.guessed
	sc.guessed = true
	whole := approval.Span{End: len(text)}
	bare := strings.NewReplacer(`'`, "", `"`, "", `\`, "").Replace(text)
	for line := range strings.FieldsFuncSeq(bare, func(r rune) bool { return strings.ContainsRune("\n;&|()`", r) }) {
		c := &call{scope: sc, span: whole, at: at}
		for field := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t<>", r) }) {
			if len(c.words) > 0 || !syntax.IsKeyword(field) {
				c.words = append(c.words, word{text: field, span: whole})
			}
		}
		if len(c.words) > 0 {
			c.program.name = baseName(c.words[0].text)
			p.add(c)
		}
	}
}

// stmt adds a statement's calls, and returns where the shell is after it succeeds and after it fails.
func (p *plan) stmt(stmt *syntax.Stmt, sc scope, at place) (ok, failed place) {
	// A chain leans left, as deep as it is long, so it is unrolled.
	chain := make([]*syntax.BinaryCmd, 0, 4)
	for {
		if stmt.Background || stmt.Negated {
			p.notUnderstood(sc, sc.src.span(stmt), "a command in the background or after ! is not checked")
		}
		link, isChain := stmt.Cmd.(*syntax.BinaryCmd)
		if !isChain || len(stmt.Redirs) > 0 {
			break
		}
		chain, stmt = append(roomy(chain), link), link.X
	}
	ok, failed = p.single(stmt, sc, at)
	for _, link := range slices.Backward(chain) {
		switch link.Op {
		case syntax.AndStmt:
			nextOK, nextFailed := p.stmt(link.Y, sc, ok)
			ok, failed = nextOK, failed.or(nextFailed)
		case syntax.OrStmt:
			if len(failed.dirs) == 0 { // never reached, but still judged
				p.stmt(link.Y, sc, ok)
				continue
			}
			nextOK, nextFailed := p.stmt(link.Y, sc, failed)
			ok, failed = ok.or(nextOK), nextFailed
		default:
			if link.Op != syntax.Pipe {
				start := min(int(link.OpPos.Offset()), len(sc.src.text)-2)
				p.notUnderstood(sc, approval.Span{Start: start, End: start + 2}, "this redirection is not allowed without asking")
			}
			// Each part has a shell of its own, except that zsh keeps the last.
			last, _ := p.stmt(link.Y, sc, at)
			ok = at.or(last)
			failed = ok
		}
	}
	return ok, failed
}

// single adds a statement that is not a chain.
func (p *plan) single(stmt *syntax.Stmt, sc scope, at place) (ok, failed place) {
	if p.tooDeep {
		return at, at
	}
	if p.keep == onlyDepth && sc.depth == 0 {
		p.restart()
	}
	c := p.newCall(sc, sc.src.span(stmt), at)
	expr, simple := stmt.Cmd.(*syntax.CallExpr)
	if simple {
		c.span = sc.src.span(expr)
		c.words = take(&p.spareWords, len(expr.Args))
		for i, arg := range expr.Args {
			c.words[i] = p.word(arg, sc, at)
		}
		c.env = slices.Clip(c.env)
		for _, a := range expr.Assigns {
			p.assign(&c.scope, p.assignment(a, sc, at))
		}
	}
	for _, r := range stmt.Redirs {
		p.redirect(c, r)
	}
	if len(c.words) > 0 {
		if ok, failed = p.statement(c); len(stmt.Redirs) > 0 {
			failed = failed.or(at)
		}
		return ok, failed
	}
	c.role = names
	p.add(c)
	if simple || stmt.Cmd == nil {
		p.notUnderstood(sc, c.span, "an assignment or redirection with no command is not checked")
		return at, at
	}
	after := p.opaque(stmt.Cmd, sc, at)
	return after, after
}

func (p *plan) assignment(a *syntax.Assign, sc scope, at place) assignment {
	out := assignment{span: sc.src.locate(sc.src.span(a))}
	if a.Name != nil {
		out.name = a.Name.Value
	}
	switch {
	case a.Append || a.Index != nil || a.Array != nil:
		p.opaque(a, sc, at)
	case a.Value != nil:
		out.value = p.word(a.Value, sc, at)
	}
	return out
}

func (p *plan) redirect(c *call, r *syntax.Redirect) {
	out := redirect{flow: exotic, target: p.word(r.Word, c.scope, c.at)}
	out.span = approval.Span{Start: min(int(r.Pos().Offset()), out.target.span.End), End: out.target.span.End}
	stream := ""
	if r.N != nil {
		stream = r.N.Value
	}
	output := stream == "" || stream == "1" || stream == "2"
	switch r.Op {
	case syntax.RdrOut, syntax.AppOut, syntax.RdrClob:
		if output {
			out.flow = toFile
		}
	case syntax.RdrAll, syntax.AppAll:
		// To dash, & ends the command, and a word after the file starts another.
		if stream == "" && out.span.Start >= c.span.End {
			out.flow = toFile
		}
	case syntax.DplOut:
		if output && (out.target.text == "1" || out.target.text == "2") {
			out.flow = toStream
		}
	case syntax.RdrIn:
		if stream == "" {
			out.flow = fromFile
		}
	case syntax.WordHdoc:
		out.flow = fromText
	case syntax.Hdoc, syntax.DashHdoc:
		out.flow, out.target = fromText, word{span: out.target.span}
		if r.Hdoc != nil {
			for _, part := range r.Hdoc.Parts {
				if lit, ok := part.(*syntax.Lit); !ok {
					p.opaque(part, c.scope, c.at)
				} else if len(r.Hdoc.Parts) == 1 {
					out.target.text = lit.Value
				}
			}
		}
	}
	if out.flow == toFile || out.flow == exotic {
		target, _ := p.resolve(c.at.dirs[0].real, out.target.text)
		put(&p.written, target, true)
	}
	c.redirects = append(c.redirects, out)
}

// opaque notes a construct that is not understood, and adds the calls and words inside it, which the
// denylist and the guard still have to see. It returns where the shell may be afterwards.
func (p *plan) opaque(root syntax.Node, sc scope, at place) place {
	p.notUnderstood(sc, sc.src.span(root), construct(root))
	if !p.deeper(&sc) {
		return at
	}
	now, operators := at, 0
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == root || p.tooDeep {
			return !p.tooDeep
		}
		switch node := node.(type) {
		case *syntax.Stmt:
			ok, failed := p.stmt(node, sc, now)
			now = ok.or(failed)
		case *syntax.Word:
			w := p.word(node, sc, now)
			p.add(&call{scope: sc, role: names, span: w.span, words: []word{w}, at: now})
		case *syntax.ParenArithm, *syntax.ParenTest:
			p.opaque(node, sc, now)
		case *syntax.BinaryArithm, *syntax.UnaryArithm, *syntax.BinaryTest, *syntax.UnaryTest:
			operators++
			p.tooDeep = operators > maxOperators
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
