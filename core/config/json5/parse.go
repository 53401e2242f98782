package json5

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// The limits on a document.
const (
	MaxSize  = 4 << 20
	MaxDepth = 64

	maxNumber = 400
)

// ErrTooLarge refuses a document past MaxSize.
var ErrTooLarge = errors.New("the file is larger than 4 MiB")

type parser struct {
	src string
	at  int
}

// Parse reads one document. One that holds only comments is an empty Value of kind Null.
//
// It is stricter than JSON5 in one way: an escape that means nothing, such as
// \d, is an error, because dropping the backslash would change a pattern or a path.
func Parse(src string) (*Value, error) {
	p := &parser{src: src}
	if len(src) > MaxSize {
		return nil, ErrTooLarge
	}
	if err := p.space(); err != nil {
		return nil, err
	}
	if p.at == len(src) {
		return &Value{Text: "null", Start: p.at, End: p.at}, nil
	}
	v, err := p.value(0)
	if err == nil && p.at < len(src) {
		err = p.unexpected("the end of the file; all keys go inside one pair of braces")
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

func (p *parser) errorf(format string, args ...any) error {
	return &SyntaxError{Offset: p.at, Problem: fmt.Sprintf(format, args...)}
}

func (p *parser) unexpected(want string) error {
	r, _ := utf8.DecodeRuneInString(p.src[p.at:])
	switch {
	case p.at == len(p.src):
		return p.errorf("the file ends early: expected %s", want)
	case strings.ContainsRune("“”‘’„", r):
		return p.errorf(`found the curly quote %c; write " instead`, r)
	case r == '#':
		return p.errorf("found #; a comment starts with //")
	}
	return p.errorf("found %q, expected %s", r, want)
}

func (p *parser) take(text string) bool {
	found := strings.HasPrefix(p.src[p.at:], text)
	if found {
		p.at += len(text)
	}
	return found
}

func (p *parser) takeWhile(class func(rune) bool) string {
	start := p.at
	p.at = len(p.src) - len(strings.TrimLeftFunc(p.src[start:], class))
	return p.src[start:p.at]
}

func (p *parser) space() error {
	for {
		p.takeWhile(func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
		switch {
		case p.take("//"):
			p.takeWhile(func(r rune) bool { return !isNewline(r) })
		case p.take("/*"):
			end := strings.Index(p.src[p.at:], "*/")
			if end < 0 {
				return p.errorf("this comment is never closed with */")
			}
			p.at += end + len("*/")
		default:
			return nil
		}
	}
}

// value reads a value, and the blanks and comments after it.
func (p *parser) value(depth int) (*Value, error) {
	v := &Value{Start: p.at}
	var err error
	switch {
	case depth > MaxDepth:
		err = p.errorf("values are nested more than %d deep", MaxDepth)
	case p.take("{"):
		v.Kind = Object
		err = p.list("}", func() error { return p.member(v, depth) })
	case p.take("["):
		v.Kind = Array
		err = p.list("]", func() error {
			item, err := p.value(depth + 1)
			v.Items = append(v.Items, item)
			return err
		})
	case p.take(`"`) || p.take("'"):
		v.Kind = String
		v.Text, err = p.quoted()
	default:
		err = p.bare(v)
	}
	v.End = p.at
	if err != nil {
		return nil, err
	}
	return v, p.space()
}

func (p *parser) list(closer string, item func() error) error {
	for separated := true; ; separated = p.take(",") {
		if err := p.space(); err != nil {
			return err
		}
		if p.take(closer) {
			return nil
		}
		if !separated || p.at == len(p.src) {
			return p.unexpected("a comma or " + closer)
		}
		if err := item(); err != nil {
			return err
		}
	}
}

func (p *parser) member(object *Value, depth int) (err error) {
	m := Member{Start: p.at}
	if p.take(`"`) || p.take("'") {
		m.Key, err = p.quoted()
		if err != nil {
			return err
		}
	} else if key := p.takeWhile(isKeyRune); IsBareKey(key) {
		m.Key = key
	} else {
		p.at = m.Start
		return p.unexpected("a key")
	}
	if err := p.space(); err != nil {
		return err
	}
	if !p.take(":") {
		return p.unexpected("a colon; a key with other characters than letters, digits and _ needs quotes")
	}
	if err := p.space(); err != nil {
		return err
	}
	m.Value, err = p.value(depth + 1)
	object.Members = append(object.Members, m)
	return err
}

// IsBareKey reports whether key may be written without quotes.
func IsBareKey(key string) bool {
	return key != "" && !isDigit(key[0]) && strings.TrimLeftFunc(key, isKeyRune) == ""
}

func (p *parser) bare(v *Value) error {
	v.Text = p.takeWhile(func(r rune) bool { return isKeyRune(r) || r == '+' || r == '-' || r == '.' })
	switch {
	case v.Text == "":
		return p.unexpected("a value")
	case v.Text == "null":
	case v.Text == "true" || v.Text == "false":
		v.Kind = Bool
	case len(v.Text) <= maxNumber && numberForm().MatchString(v.Text):
		v.Kind = Number
	default:
		p.at = v.Start
		return p.errorf("this value is not a number, true, false or null; put text in quotes")
	}
	return nil
}

var numberForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[+-]?(Infinity|NaN|0[xX][[:xdigit:]]+|((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?)$`)
})

// quoted reads a string whose opening quote was just taken.
func (p *parser) quoted() (string, error) {
	quote := p.src[p.at-1 : p.at]
	var text strings.Builder
	for {
		text.WriteString(p.takeWhile(func(r rune) bool {
			return r != rune(quote[0]) && r != '\\' && r != '\n' && r != '\r' && r != utf8.RuneError
		}))
		switch {
		case p.take(quote):
			return text.String(), nil
		case p.take(`\`):
			if err := p.escape(&text); err != nil {
				return "", err
			}
		case p.take("\uFFFD"): // the character itself, not a bad byte
			text.WriteRune(utf8.RuneError)
		case p.at < len(p.src) && p.src[p.at] >= utf8.RuneSelf:
			return "", p.errorf("this text is not UTF-8; save the file as UTF-8")
		default:
			return "", p.errorf("this text has no closing %s", quote)
		}
	}
}

func (p *parser) escape(text *strings.Builder) error {
	r, size := utf8.DecodeRuneInString(p.src[p.at:])
	p.at += size
	if i := strings.IndexRune(`"'\/bfnrtv0`, r); i >= 0 {
		text.WriteByte("\"'\\/\b\f\n\r\t\v\x00"[i])
		return nil
	}
	ok := false
	switch {
	case isNewline(r):
		if r == '\r' {
			p.take("\n")
		}
		return nil
	case r == 'x':
		r, ok = p.hex(2)
	case r == 'u':
		r, ok = p.hex(4)
		if second := p.at; ok && utf16.IsSurrogate(r) && p.take(`\u`) {
			low, _ := p.hex(4)
			r = utf16.DecodeRune(r, low)
			if r == utf8.RuneError {
				p.at = second
			}
		}
	}
	if !ok {
		return p.errorf(`this backslash starts no escape; write \\ for a backslash`)
	}
	text.WriteRune(r)
	return nil
}

func (p *parser) hex(digits int) (rune, bool) {
	if p.at+digits > len(p.src) {
		return 0, false
	}
	n, err := strconv.ParseUint(p.src[p.at:p.at+digits], 16, 16)
	if err == nil {
		p.at += digits
	}
	return rune(n), err == nil
}

func isDigit(c byte) bool   { return '0' <= c && c <= '9' }
func isNewline(r rune) bool { return r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029' }
func isKeyRune(r rune) bool {
	return r == '_' || r == '$' || unicode.In(r, unicode.Letter, unicode.Nd, unicode.Mark)
}
