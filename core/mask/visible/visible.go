// Package visible writes the characters that a person would not see as escapes. It is apart from package mask, which
// reads shell syntax, so that a program which only asks can word an outcome without linking a parser.
package visible

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text writes control, invisible and direction-changing characters, and
// bytes that are not UTF-8, as escapes. It keeps newlines.
func Text(text string) string { return escape(text, true) }

// Line is Text for text that must stay on one line.
func Line(text string) string { return escape(text, false) }

func escape(text string, keepNewlines bool) string {
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); {
		if c := text[i]; ' ' <= c && c <= '~' || c == '\n' && keepNewlines {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if size > 1 && (!Unseen(r) || colorsSymbol(text[:i], r)) {
			i += size
			continue
		}
		out.WriteString(text[copied:i])
		switch {
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\r':
			out.WriteString(`\r`)
		case r == '\t':
			out.WriteString(`\t`)
		case size == 1:
			fmt.Fprintf(&out, `\x%02X`, text[i])
		default:
			fmt.Fprintf(&out, `\u{%04X}`, r)
		}
		i += size
		copied = i
	}
	if copied == 0 {
		return text
	}
	out.WriteString(text[copied:])
	return out.String()
}

// Unseen reports whether r shows as nothing, or as a space that a shell does not split on.
func Unseen(r rune) bool {
	const brailleBlank = 0x2800
	return !unicode.IsPrint(r) || r == brailleBlank ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// colorsSymbol reports whether r only asks for the symbol before it to be drawn as an emoji.
func colorsSymbol(before string, r rune) bool {
	symbol, size := utf8.DecodeLastRuneInString(before)
	return r == '\ufe0f' && size > 1 && unicode.Is(unicode.So, symbol) && !Unseen(symbol)
}
