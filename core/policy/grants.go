package policy

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"approvalbot/core/approval"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

// Grants indexes the stored grants of all agents. The zero value is empty, and it is safe for concurrent use.
type Grants struct {
	mu   sync.RWMutex
	byID map[approval.GrantID]*grant
	// A grant is filed by its scope, then by how the program's name starts, then by how the arguments do.
	shelves [len(scopes)]prefixMap[prefixMap[holders]]
}

var scopes = [...]approval.Scope{approval.Pattern, approval.Program, approval.Prefix, approval.Exact, approval.Tool, approval.Host}

type holders map[holder][]*grant

type holder struct {
	agent   approval.AgentID
	session approval.SessionKey
	dir     string
}

type grant struct {
	approval.Grant
	args                setting.Regexp
	shelf               int
	programKey, argsKey string
	holder              holder
}

// ValidateGrant says what is wrong with a grant that an operator wrote.
func ValidateGrant(g approval.Grant) error {
	_, err := compileGrant(g)
	return err
}

func compileGrant(g approval.Grant) (*grant, error) {
	out := &grant{Grant: g, shelf: slices.Index(scopes[:], g.Scope), programKey: g.Pattern, holder: holder{g.Agent, g.Session, g.Dir}}
	switch {
	case out.shelf < 0:
		return nil, fmt.Errorf("scope %q is not one of pattern, program, prefix, exact, tool, host", g.Scope)
	case g.Pattern == "":
		return nil, errors.New("the pattern is empty; write a name such as ls or a path such as /usr/bin/ls")
	case g.Dir != "" && (!path.IsAbs(g.Dir) || path.Clean(g.Dir) != g.Dir):
		return nil, fmt.Errorf("the folder %q must be an absolute path with no . or .. in it and no final /", g.Dir)
	case g.ArgPattern != "" && g.Scope != approval.Pattern:
		return nil, errors.New("only a grant of scope pattern can have an argPattern")
	case len(g.Args) > 0 && g.Scope != approval.Prefix:
		return nil, errors.New("only a grant of scope prefix can have args")
	case (g.Digest != "") != (g.Scope == approval.Exact) && g.Scope != approval.Tool:
		return nil, errors.New("an exact grant, and no other for a program, has a digest; answer a request with allow-always to make one")
	case g.Scope == approval.Pattern:
		if err := errors.Join(setting.CheckPattern(setting.Glob(g.Pattern)), out.args.UnmarshalText([]byte(g.ArgPattern))); err != nil {
			return nil, err
		}
		out.programKey, out.argsKey = setting.Glob(g.Pattern).LiteralStart(), setting.LiteralStart(g.ArgPattern)
	case g.Scope == approval.Tool || g.Scope == approval.Host:
	case !path.IsAbs(g.Pattern) && programs.BuiltinKind(g.Pattern) != programs.HarmlessBuiltin:
		return nil, fmt.Errorf("a grant of scope %s needs the executable's absolute path, not %q", g.Scope, g.Pattern)
	case g.Scope == approval.Prefix:
		out.argsKey = prefixKey(g.Args)
	default:
		out.argsKey = g.Digest
	}
	return out, nil
}

// prefixKey ends each argument with a byte that none can hold.
func prefixKey(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return strings.Join(args, "\x00") + "\x00"
}

// Add indexes a grant, replacing any with the same id.
func (g *Grants) Add(stored approval.Grant) error {
	compiled, err := compileGrant(stored)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byID == nil {
		g.byID = map[approval.GrantID]*grant{}
	}
	g.remove(stored.ID)
	g.byID[stored.ID] = compiled
	held := g.shelves[compiled.shelf].at(compiled.programKey).at(compiled.argsKey)
	if *held == nil {
		*held = holders{}
	}
	(*held)[compiled.holder] = append((*held)[compiled.holder], compiled)
	return nil
}

// Remove forgets a grant.
func (g *Grants) Remove(id approval.GrantID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.remove(id)
}

func (g *Grants) remove(id approval.GrantID) {
	old := g.byID[id]
	if old == nil {
		return
	}
	delete(g.byID, id)
	shelf := &g.shelves[old.shelf]
	byArgs := shelf.at(old.programKey)
	held := *byArgs.at(old.argsKey)
	held[old.holder] = slices.DeleteFunc(held[old.holder], func(other *grant) bool { return other == old })
	if len(held[old.holder]) == 0 {
		delete(held, old.holder)
	}
	if len(held) == 0 {
		byArgs.drop(old.argsKey)
	}
	if len(byArgs.values) == 0 {
		shelf.drop(old.programKey)
	}
}

// search is one question to the index.
type search struct {
	agent approval.AgentID
	asker *Asker
	at    shell.Place
	// trusted means that the program is in a trusted folder, whose links only the system changes.
	trusted bool
	// leave asks for the grants that were made for leaving the sandbox, and no others.
	leave bool
}

// find returns a live grant of one scope that is filed under name and the arguments' key, and that fits.
func (g *Grants) find(s search, scope approval.Scope, name string, argsKey func() string, fits func(*grant) bool) (found *grant) {
	if g == nil {
		return nil
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	g.shelves[slices.Index(scopes[:], scope)].any(name, func(byArgs *prefixMap[holders]) bool {
		key := ""
		if slices.Max(byArgs.lengths) > 0 {
			key = argsKey()
		}
		return byArgs.any(key, func(held *holders) bool {
			found = held.find(s, fits)
			return found != nil
		})
	})
	return found
}

func (h holders) find(s search, fits func(*grant) bool) *grant {
	for dir := ""; ; {
		for _, who := range [...]holder{
			{s.agent, "", dir}, {approval.EveryAgent, "", dir}, {s.agent, s.asker.Session, dir}, {approval.EveryAgent, s.asker.Session, dir},
		} {
			for _, g := range h[who] {
				live := g.ExpiresAt.IsZero() || !s.asker.Now.IsZero() && s.asker.Now.Before(g.ExpiresAt)
				if live && g.Leave == s.leave && g.Reaches(s.asker.Owner) && (dir == "" || s.at.Inside(dir)) && fits(g) {
					return g
				}
			}
		}
		switch dir {
		case "/":
			return nil
		case "":
			dir = s.at.Dirs[0].Real
		default:
			dir = pathname.Parent(dir)
		}
	}
}

// pattern returns an operator's entry that allows the call.
func (g *Grants) pattern(s search, c *shell.Call, home string, kind entryKind) *grant {
	prog := c.Program
	args := func() string { return shell.Joined(c.Args()) }
	var names [5]string
	if prog.OnPath || c.Builtin {
		names[0] = prog.Name
	}
	names[1], names[2], names[3] = prog.Path, prog.Spelled, prog.Real
	if home != "/" && pathname.Within(prog.Spelled, home) {
		names[4] = "~" + prog.Spelled[len(home):]
	}
	for i, name := range names {
		if name == "" || slices.Contains(names[:i], name) {
			continue
		}
		found := g.find(s, approval.Pattern, name, args, func(entry *grant) bool {
			if strings.Contains(entry.Pattern, "/") == (i == 0) || entry.Pattern != name && !setting.Glob(entry.Pattern).Match(name) {
				return false
			}
			if i != 0 && name != prog.Real && !s.trusted && !entry.leadsTo(c) {
				return false
			}
			if !entry.args.IsSet() {
				return kind == anyEntry
			}
			// Under another name, a program such as git or busybox reads its arguments differently.
			renamed := i == 3 && !strings.HasPrefix(pathname.Base(name), prog.Name)
			return !renamed && shell.FirstExpanding(c.Args()) < 0 && entry.args.Match(args())
		})
		if found != nil {
			return found
		}
	}
	return nil
}

// remembered returns a grant of one of the scopes that allow-always stores.
func (g *Grants) remembered(s search, scope approval.Scope, c *shell.Call) *grant {
	name := c.GrantName()
	key := func() string {
		if scope == approval.Exact {
			return c.ExactDigest()
		}
		return prefixKey(c.LiteralArgs())
	}
	return g.find(s, scope, name, key, func(found *grant) bool {
		return found.Pattern == name && (s.trusted || found.leadsTo(c)) && (scope != approval.Exact || found.Digest == c.ExactDigest())
	})
}

// leadsTo reports whether a grant that names a program by a link still means the file behind it.
// One that does not know its target takes only a file of the link's own name, such as python3.13 for python3.
func (g *grant) leadsTo(c *shell.Call) bool {
	if g.Target != "" {
		return g.Target == c.Program.Real
	}
	return c.Builtin || strings.HasPrefix(pathname.Base(c.Program.Real), c.Program.Name)
}
