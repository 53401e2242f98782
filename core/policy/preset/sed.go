package preset

import "strings"

// sedPrints reports whether a sed script is made only of commands that edit the stream or print it.
// It accepts a subset that GNU, BSD and BusyBox all split into the same commands, which leaves out
// labels, comments and a, i and c as well as the commands that touch files or launch programs.
func sedPrints(script string) bool {
	s := sedScript{script}
	for {
		s.skip(" \t\n;")
		if s.rest == "" {
			return true
		}
		if !s.addresses() || !s.command() {
			return false
		}
	}
}

const digits = "0123456789"

// A sedScript is the text not yet parsed.
type sedScript struct{ rest string }

// take consumes one character if it is in set.
func (s *sedScript) take(set string) bool {
	if s.rest == "" || strings.IndexByte(set, s.rest[0]) < 0 {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// skip consumes a run of characters in set and reports whether there was one.
func (s *sedScript) skip(set string) bool {
	n := len(s.rest)
	s.rest = strings.TrimLeft(s.rest, set)
	return len(s.rest) < n
}

func (s *sedScript) addresses() bool {
	if !s.address() {
		return false
	}
	s.skip(" \t")
	if s.take(",") {
		s.skip(" \t")
		s.take("+~")
		if !s.address() {
			return false
		}
	}
	s.skip(" \t!")
	return true
}

// address consumes an address, if there is one.
func (s *sedScript) address() bool {
	switch {
	case s.take("/"):
		regex, ok := s.until('/')
		s.skip("IM")
		return ok && bracketsClose(regex)
	case s.skip(digits):
		return !s.take("~") || s.skip(digits)
	}
	s.take("$")
	return true
}

func (s *sedScript) command() bool {
	switch {
	case s.take("{"):
		return true
	case s.take("}pPdDnNgGhHxz="):
	case s.take("qQl"):
		s.skip(" ")
		s.skip(digits)
	case s.take("s"):
		if !s.pair() {
			return false
		}
		s.skip("gpiImM" + digits)
	case s.take("y"):
		if !s.pair() {
			return false
		}
	default:
		return false
	}
	s.skip(" \t")
	return s.rest == "" || s.rest[0] == '}' || s.take(";\n")
}

// pair consumes the /from/to/ of an s or y command.
func (s *sedScript) pair() bool {
	start := s.rest
	if !s.take("/|#,@!%_") {
		return false
	}
	from, ok := s.until(start[0])
	if !ok || !bracketsClose(from) {
		return false
	}
	_, ok = s.until(start[0])
	return ok
}

// until consumes text up to and including the next unescaped delimiter on this line.
func (s *sedScript) until(delimiter byte) (string, bool) {
	escaped := false
	for i := range len(s.rest) {
		switch c := s.rest[i]; {
		case c == '\n':
			return "", false
		case c == delimiter && !escaped:
			text := s.rest[:i]
			s.rest = s.rest[i+1:]
			return text, true
		default:
			escaped = c == '\\' && !escaped
		}
	}
	return "", false
}

// bracketsClose reports whether a regular expression ends outside a bracket expression. Inside one, some
// seds take the delimiter for an ordinary character and would find other commands than we did.
func bracketsClose(regex string) bool {
	s := sedScript{regex}
	for s.rest != "" {
		if s.take("[") {
			if !s.bracket() {
				return false
			}
			continue
		}
		s.take(`\`)
		s.rest = s.rest[min(1, len(s.rest)):]
	}
	return true
}

func (s *sedScript) bracket() bool {
	s.take("^")
	s.take("]")
	for !s.take("]") {
		switch {
		case s.rest == "":
			return false
		case !s.take("["):
			s.rest = s.rest[1:]
		case !s.take(":") || !s.skip("abcdefghijklmnopqrstuvwxyz") || !s.take(":") || !s.take("]"):
			return false
		}
	}
	return true
}
