package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"approvalbot/core/approval"
)

func feedsStdin(rd *syntax.Redirect) bool {
	return (rd.N == nil || rd.N.Value == "0") &&
		slices.Contains([]syntax.RedirOperator{syntax.RdrIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc}, rd.Op)
}

func (r *reader) redirect(c *Call, rd *syntax.Redirect) {
	out := Redirect{Flow: Exotic, Target: r.word(rd.Word, c.Scope, c.At)}
	out.Span = approval.Span{Start: min(int(rd.Pos().Offset()), out.Target.Span.End), End: out.Target.Span.End}
	out.Truncates = rd.Op == syntax.RdrOut || rd.Op == syntax.RdrClob || rd.Op == syntax.RdrAll
	stream := ""
	if rd.N != nil {
		stream = rd.N.Value
	}
	output := stream == "" || stream == "1" || stream == "2"
	written := out.Target
	switch rd.Op {
	case syntax.RdrOut, syntax.AppOut, syntax.RdrClob:
		if output {
			out.Flow = ToFile
		}
	case syntax.RdrAll, syntax.AppAll:
		// To dash, & ends the command, and a word after the file starts another.
		if stream == "" && out.Span.Start >= c.Span.End {
			out.Flow = ToFile
		}
	case syntax.DplOut:
		if output && (out.Target.Text == "1" || out.Target.Text == "2") {
			out.Flow = ToStream
		}
	case syntax.RdrIn:
		if stream == "" {
			out.Flow = FromFile
		}
	case syntax.WordHdoc:
		out.Flow = FromText
	case syntax.Hdoc, syntax.DashHdoc:
		out.Flow, out.Target = FromText, Word{Span: out.Target.Span}
		if rd.Hdoc != nil {
			out.Target = r.document(rd.Hdoc, out.Target.Span, c)
		}
	}
	if out.Flow == FromText {
		if text, constant := constantInput(c.Source, rd, written); constant {
			out.Target.Text, out.Constant = text, true
		}
	}
	if out.Flow == ToFile || out.Flow == Exotic {
		target, _ := r.files.Resolve(c.At.Dirs[0].Real, out.Target.Text)
		r.written[target] = true
	}
	c.Redirects = append(c.Redirects, out)
}

// document reads the text of a here-document, along with any command inside it.
func (r *reader) document(body *syntax.Word, span approval.Span, c *Call) Word {
	var text strings.Builder
	w := Word{Span: span}
	for _, part := range body.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			text.WriteString(lit.Value)
			continue
		}
		r.opaque(part, c.Scope, c.At)
		text.WriteString(c.Source.of(part))
		w.Pattern, w.Expands = "*", Variable
	}
	w.Text = text.String()
	return w
}
