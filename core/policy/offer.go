package policy

import (
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/mask"
)

// maxStored is the most grants that one answer may leave behind: more than that cannot be read on a card.
const maxStored = 8

// grantName is how a grant names a call's program. It is empty if there is no such program.
func (c *call) grantName() string {
	if c.program.builtin {
		return c.program.name
	}
	return c.program.path
}

// exactDigest covers what an exact grant pins. It is empty if the call could be different next time.
func (c *call) exactDigest() string {
	dir, sure := c.at.only()
	if !sure || c.code.form == unclear || c.code.form == fromInput {
		return ""
	}
	d := make(digest, 0, 256)
	d.Add(c.grantName(), dir, c.code.digest)
	for _, w := range c.args() {
		arg, known := pathOf(w)
		if !known {
			return ""
		}
		d.Add(arg)
	}
	for _, a := range c.env {
		value, known := pathOf(a.value)
		if !known {
			return ""
		}
		d.Add(a.name, value)
	}
	return d.Sum()
}

// offers returns what allow-always could store for the missed calls, and the timed grant to suggest.
func (j *judgement) offers() (offers []approval.Offer, suggested *approval.GrantTerms) {
	if len(j.missed) > maxStored {
		return nil, nil
	}
	var room [maxStored]cover
	exact := room[:len(j.missed)]
	for i, c := range j.missed {
		if c.grantName() == "" || carries(c.program.name) {
			return nil, nil
		}
		exact[i] = exactCover(c)
	}
	order := []approval.Scope{approval.Exact, approval.Prefix, approval.Program}
	if j.rules.exec.AllowAlwaysScope == AlwaysProgram {
		order = []approval.Scope{approval.Program, approval.Exact, approval.Prefix}
	}
	offers = make([]approval.Offer, 0, len(order))
	for _, scope := range order {
		var room [maxStored]cover
		covers, complete := j.covers(room[:0], scope, exact)
		switch {
		case !complete && len(offers) == 0:
			return nil, nil // a plain Always must never store more than the config says
		case !complete || !slices.ContainsFunc(covers, func(c cover) bool { return c.grant.Scope == scope }):
			continue
		}
		offers = append(offers, j.offer(scope, covers))
		if life := j.rules.exec.OfferGrant; scope == approval.Prefix && life != nil && *life > 0 {
			suggested = &approval.GrantTerms{Scope: scope, For: *life}
		}
	}
	return offers, suggested
}

// cover is a grant for one call, and the words for where it holds. It is zero if there can be none.
type cover struct {
	grant approval.Grant
	where string
}

// covers appends a cover for each missed call: at the given scope where that is safe, and otherwise exact.
func (j *judgement) covers(covers []cover, scope approval.Scope, exact []cover) (_ []cover, complete bool) {
	for i, c := range j.missed {
		part := j.wideCover(scope, c)
		if part.where == "" {
			part = exact[i]
		}
		if part.where == "" {
			return nil, false
		}
		covers = append(covers, part)
	}
	return covers, true
}

// offer puts the covers of the missed calls into words.
func (j *judgement) offer(scope approval.Scope, covers []cover) approval.Offer {
	offer := approval.Offer{Scope: scope}
	for i, part := range covers {
		g := part.grant
		if slices.ContainsFunc(offer.Grants, func(have approval.Grant) bool {
			return have.Pattern == g.Pattern && have.Digest == g.Digest && have.Dir == g.Dir && slices.Equal(have.Args, g.Args)
		}) {
			continue
		}
		if part.where == "here" && g.Dir != j.start.real && g.Dir != j.projectRoot() {
			part.where = "in " + show(g.Dir)
		}
		and, exactly, while := "", "", ""
		if i > 0 {
			and = ", and "
		}
		if g.Scope == approval.Exact {
			if exactly = "exactly "; j.missed[i].code.script != "" {
				while = " while its script is unchanged"
			}
		}
		offer.Grants = append(offer.Grants, g)
		offer.Summary += and + exactly + "`" + g.Summary + "` " + part.where + while
	}
	return offer
}

func exactCover(c *call) cover {
	digest := c.exactDigest()
	if digest == "" {
		return cover{}
	}
	summary := ""
	for _, a := range c.env {
		summary += a.name + "=… "
	}
	return cover{where: "here", grant: approval.Grant{
		Scope: approval.Exact, Pattern: c.grantName(), Target: c.program.target(), Digest: digest, Dir: c.at.dirs[0].real,
		Summary: shorten(summary + c.src.brief(approval.Span{Start: c.words[0].span.Start, End: c.words[len(c.words)-1].span.End})),
	}}
}

// wideCover returns a prefix or program grant for a call, if there is a safe one.
func (j *judgement) wideCover(scope approval.Scope, c *call) cover {
	name := c.program.name
	if scope == approval.Exact || j.oddVariable(c) != nil || interpreterNamed(name) == &shell {
		return cover{}
	}
	g := approval.Grant{Scope: scope, Pattern: c.grantName(), Target: c.program.target(), Dir: j.projectRoot()}
	if scope == approval.Program && j.rules.exec.AllowAlwaysScope == AlwaysProgram {
		g.Dir, g.Summary = "", brief(name)+" …"
		return cover{g, "with any arguments, anywhere"}
	}
	if !c.at.inside(g.Dir) {
		var sure bool
		if g.Dir, sure = c.at.only(); !sure {
			return cover{}
		}
	}
	if scope == approval.Prefix {
		n, safe := safePrefix(name, c.args())
		if !safe {
			return cover{}
		}
		if g.Args = texts(c.args()[:n]); n == 0 {
			g.Args = nil
		}
	}
	words := strings.Join(append([]string{name}, g.Args...), " ")
	if mask.Secrets(words) != words {
		return cover{}
	}
	g.Summary = shorten(words) + " …"
	return cover{g, "here"}
}

// safePrefix returns how many leading arguments name a routine job, such as testing or building.
// It knows only jobs that are safe to repeat; anything else has no prefix.
func safePrefix(name string, args []word) (int, bool) {
	arg := func(i int) string {
		if i < len(args) && args[i].literal() {
			return args[i].text
		}
		return ""
	}
	if checker(name) {
		return 0, true
	}
	if interpreterNamed(name) == &python {
		return 2, arg(0) == "-m" && checker(arg(1))
	}
	switch name {
	case "git":
		return 1, slices.Contains([]string{"status", "diff", "log", "show", "blame", "add", "commit"}, arg(0))
	case "npm", "pnpm", "yarn", "bun":
		if job, _, _ := strings.Cut(arg(1), ":"); arg(0) == "run" {
			return 2, routine(job)
		}
		return 1, routine(arg(0))
	case "npx", "bunx":
		return 1, checker(arg(0))
	case "uv", "poetry", "bundle":
		return 2, (arg(0) == "run" || arg(0) == "exec") && checker(arg(1))
	case "go", "cargo", "swift", "make", "just", "task", "deno", "dotnet", "mvn", "mvnw", "gradle", "gradlew", "bazel",
		"mix", "rake", "zig", "dart", "flutter", "stack", "cabal", "sbt", "composer", "meson", "ninja":
		return 1, routine(arg(0))
	}
	return 0, false
}

func routine(job string) bool {
	switch job {
	case "test", "tests", "build", "check", "lint", "fmt", "format", "vet", "clippy", "bench", "compile", "typecheck", "verify", "coverage":
		return true
	}
	return false
}

// checker reports whether all that a program does is test or check a project.
func checker(name string) bool {
	switch name {
	case "pytest", "unittest", "mypy", "ruff", "flake8", "pylint", "pyright", "jest", "vitest", "mocha", "tsc", "eslint",
		"rspec", "rubocop", "phpunit", "ctest", "golangci-lint", "shellcheck":
		return true
	}
	return false
}
