package programs

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
)

const (
	// maxShown is the longest argument, in bytes, that a sentence quotes.
	maxShown = 80
	// maxNamed is how many arguments a sentence names before it counts the rest.
	maxNamed = 3
)

func (r *rule) sentence(c *call) string {
	if r.say != nil {
		return r.say(c)
	}
	return c.fill(r.says)
}

// fill writes out a template in the notation of rule.says.
func (c *call) fill(template string) string {
	var out strings.Builder
	for template != "" {
		var always, optional string
		always, template, _ = strings.Cut(template, "[")
		optional, template, _ = strings.Cut(template, "]")
		text, _ := c.substitute(always)
		out.WriteString(text)
		if text, whole := c.substitute(optional); whole {
			out.WriteString(text)
		}
	}
	return out.String()
}

// substitute replaces each {field}, and reports whether all had a value. Operands may come from xargs, so any can be missing.
func (c *call) substitute(template string) (text string, whole bool) {
	whole = true
	for {
		before, rest, found := strings.Cut(template, "{")
		text += before
		if !found {
			return text, whole
		}
		var field string
		field, template, _ = strings.Cut(rest, "}")
		field, fallback, _ := strings.Cut(field, "|")
		value := cmp.Or(c.field(field), fallback)
		whole = whole && value != ""
		text += cmp.Or(value, "what it is given")
	}
}

func (c *call) field(name string) string {
	operands := slices.DeleteFunc(slices.Clone(c.operands), c.maybeSecret)
	switch name {
	case "name":
		return c.Name
	case "sub":
		return spaced(c.sub)
	case "*":
		return enumerate(texts(operands))
	case "rest":
		return spaced(texts(operands))
	case "last":
		return enumerate(texts(operands[max(0, len(operands)-1):]))
	case "1", "2":
		n := int(name[0] - '0')
		return enumerate(texts(operands[min(n-1, len(operands)):min(n, len(operands))]))
	}
	return enumerate(texts(c.values(name)))
}

// maybeSecret reports whether a word could be a secret, which is no longer recognised away from its option or its key.
func (c *call) maybeSecret(w word) bool {
	if !w.maybeValue {
		return false
	}
	option := strings.ToLower(c.Args[w.index-1])
	return option == "-p" || slices.ContainsFunc([]string{"pass", "token", "secret", "key", "auth", "value"}, func(part string) bool {
		return strings.Contains(option, part) && !strings.HasSuffix(option, "-id") && !strings.HasSuffix(option, "-name")
	})
}

// enumerate writes "a", "a and b", "a, b and c" or "a, b, c and 2 more".
func enumerate(items []string) string {
	var shown []string
	for _, item := range items[:min(len(items), maxNamed)] {
		shown = append(shown, show(item))
	}
	if len(items) > maxNamed {
		shown = append(shown, fmt.Sprintf("%d more", len(items)-maxNamed))
	}
	if len(shown) < 2 {
		return strings.Join(shown, "")
	}
	return strings.Join(shown[:len(shown)-1], ", ") + " and " + shown[len(shown)-1]
}

// spaced writes the first words of a command.
func spaced(words []string) string {
	const most = 5
	var shown []string
	for _, w := range words[:min(len(words), most)] {
		shown = append(shown, show(w))
	}
	if len(words) > most {
		shown = append(shown, "…")
	}
	return strings.Join(shown, " ")
}

// show prepares an argument for a sentence. It drops the parts that may hold a secret, and never cuts inside a
// word, because half a secret would not be recognised by masking.
func show(arg string) string {
	scheme, rest, isURL := strings.Cut(arg, "://")
	key, value, isSetting := strings.Cut(arg, "=")
	switch {
	case isSetting && !strings.HasPrefix(value, "=") && !strings.ContainsAny(key, "<>~!:"):
		arg = key + "=…"
	case isURL:
		rest, _, _ = strings.Cut(rest, "?")
		authority, _, _ := strings.Cut(rest, "/")
		arg = scheme + "://" + rest[strings.LastIndexByte(authority, '@')+1:]
	}
	if len(arg) > maxShown && strings.Contains(arg, "/") {
		arg = "…/" + path.Base(arg)
	}
	if len(arg) > maxShown || strings.Contains(arg, "\n") {
		return "…"
	}
	return arg
}

// hostOf returns the host in a URL, in user@host:path, or in a bare host:port/path.
func hostOf(address string) string {
	if _, rest, isURL := strings.Cut(address, "://"); isURL {
		address = rest
	}
	if end := strings.IndexAny(address, "/?#"); end >= 0 {
		address = address[:end]
	}
	address = address[strings.LastIndexByte(address, '@')+1:]
	if inside, bracketed := strings.CutPrefix(address, "["); bracketed {
		host, _, _ := strings.Cut(inside, "]")
		return host
	}
	host, _, _ := strings.Cut(address, ":")
	return host
}

// isLoopback reports whether a host is this machine.
func isLoopback(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback() || address.IsUnspecified()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// withoutVersion cuts the version off a package: wrangler@latest.
func withoutVersion(name string) string {
	if at := strings.LastIndexByte(name, '@'); at > 0 {
		return name[:at]
	}
	return name
}
