//go:build linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"approvalbot/agents/hook/install"
	"approvalbot/agents/sandbox/guard"
	"approvalbot/agents/sandbox/inside"
	"approvalbot/agents/toolpath"
	"approvalbot/core/config"
	"approvalbot/core/policy/pathname"
)

// ownFolder holds the sandbox's own files inside.
const ownFolder = "/run/approvalbot"

// plan is all that is decided about a sandbox before it starts.
type plan struct {
	layout
	// env is the user's environment, and home the real path of their home folder.
	env     environ
	home    string
	project project
	agent   agent
	// self is the bot's executable, and program the one to start.
	self, program string
	argv          []string

	// named are the paths in sandbox.readable and sandbox.writable, which show even if they are credentials.
	named []string
	// workspace is the project and sandbox.writable, and records what the agent keeps.
	workspace, records []string
	pinned             []string
	// hidden are the project's credentials, relative to it.
	hidden []string
	// modelHosts and login are the agent's.
	modelHosts []config.HostPattern
	login      []string
}

// newPlan settles what is writable, and then takes those folders off this process's PATH.
func newPlan(o Options) (*plan, error) {
	p := &plan{layout: layout{map[string]mount{}, map[string][]byte{}}, env: parseEnviron(os.Environ())}
	if !filepath.IsAbs(p.env["HOME"]) {
		return nil, errors.New("HOME must name the home folder, so that the sandbox can hide it")
	}
	p.home = trace(p.env["HOME"]).real
	var err error
	p.self, err = os.Executable()
	if err != nil {
		return nil, err
	}
	p.project, err = findProject(o.Dir, p.home)
	if err != nil {
		return nil, err
	}
	p.workspace = []string{p.mount(trace(p.project.root), shared)}
	if !pathname.Within(p.project.gitDir, p.project.root) {
		p.mount(trace(p.project.gitDir), shared)
	}
	p.offer(o.Dir, shared) // for the links by which the user came here
	if err := p.addNamed("sandbox.writable", o.Config.Writable, shared); err != nil {
		return nil, err
	}
	if err := p.addNamed("sandbox.readable", o.Config.Readable, readOnly); err != nil {
		return nil, err
	}
	p.program, err = exec.LookPath(o.Argv[0])
	switch {
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("%q: %w", o.Argv[0], ErrNotFound)
	case err != nil && !errors.Is(err, exec.ErrDot):
		return nil, fmt.Errorf("%q could not be started: %w", o.Argv[0], errors.Unwrap(err))
	}
	p.program = toolpath.Absolute(p.project.cwd, p.program)
	path := slices.DeleteFunc(filepath.SplitList(p.env["PATH"]), func(dir string) bool {
		r := trace(dir)
		return !filepath.IsAbs(dir) || p.steered(r) || p.at(r.real) == shared
	})
	return p, os.Setenv("PATH", strings.Join(path, ":"))
}

func (p *plan) addNamed(key string, paths []string, a access) error {
	for _, written := range paths {
		r := trace(toolpath.Absolute(p.project.root, toolpath.ExpandHome(written, p.home)))
		switch {
		case !r.exists && pathname.Within(r.real, p.project.root):
			continue // the config serves many projects
		case !r.exists:
			return fmt.Errorf("%s names %s, which does not exist; make it, or take it out of the config", key, written)
		case p.steered(r) && p.at(r.real) != shared:
			return fmt.Errorf("%s names %s, which leads through a link that the sandbox can change; name %s if you mean that", key, written, r.real)
		case r.real == "/" || a == shared && pathname.Within(p.home, r.real):
			return fmt.Errorf("%s names %s, which would leave nothing of the sandbox; name the folders that are needed", key, written)
		}
		p.named = append(p.named, r.real)
		if p.at(r.real) == shared {
			continue
		}
		p.mount(r, a)
		if a == shared {
			p.workspace = append(p.workspace, r.real)
		}
	}
	return nil
}

// complete works out the rest of the file system. Later steps may cover what earlier ones show.
func (p *plan) complete(ctx context.Context, o Options) error {
	gitConfig, err := readGitConfig(ctx, p.project.root)
	if err != nil {
		return err
	}
	homeNamed := p.at(p.home) != empty
	for dir := range strings.FieldsSeq(systemFolders) {
		p.offer(dir, readOnly)
	}
	if !homeNamed {
		p.hide(p.home) // a service's home folder can be in /opt
	}
	var argument int
	p.agent, argument = agentFor(o.Argv, p.env)
	p.argv = p.agent.commandLine(o.Argv, argument)
	if err := p.addAgent(); err != nil {
		return err
	}
	programs := []string{p.program}
	if argument > 0 {
		programs = append(programs, toolpath.Absolute(p.project.cwd, o.Argv[argument]))
	}
	installations := p.addToolchains(programs)
	for _, dir := range append(strings.Fields("/tmp /var/tmp"), p.env["HOME"], p.env["TMPDIR"], p.env["XDG_CACHE_HOME"], p.env["XDG_CONFIG_HOME"], p.env["XDG_DATA_HOME"], p.env["XDG_STATE_HOME"]) {
		p.ensure(dir)
	}
	if self := trace(p.self); p.at(self.real) != readOnly {
		p.pin(p.mount(self, readOnly))
	}
	p.pinSettings(gitConfig)

	for _, dir := range append(installations, "/opt", "/usr/local") {
		p.hideCredentials(dir, installationDepth)
	}
	for _, dir := range p.named {
		if !pathname.Within(dir, p.project.root) {
			for _, name := range p.hideCredentials(dir, anyDepth) {
				p.pin(filepath.Join(dir, name))
			}
		}
	}
	p.hideSystemCredentials()
	p.hidden = p.hideProjectCredentials(ctx)
	p.copyGitConfig(gitConfig, p.hidden)
	return p.hideOwn(append([]string{o.StateDir}, o.SecretFiles...))
}

// hideOwn covers the bot's state and config wherever they would show, and keeps them from being made or replaced.
func (p *plan) hideOwn(paths []string) error {
	for _, path := range paths {
		own := trace(path).real
		if pathname.Within(p.project.root, own) {
			return fmt.Errorf("the project is in %s, which is the bot's own; start somewhere else", own)
		}
		for mounted := range p.mounts {
			if pathname.Within(mounted, own) {
				delete(p.mounts, mounted)
			}
		}
		p.hide(own)
		p.pin(path)
	}
	return nil
}

// addAgent mounts the agent's state, and puts the hook into the private copy of its settings.
func (p *plan) addAgent() error {
	a := p.agent
	if a.name == "" {
		return nil
	}
	p.modelHosts, p.login = a.providers(p.env)
	for _, dir := range a.records {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	for _, dir := range a.state {
		if r := trace(dir); r.exists && r.real != p.project.root {
			p.mount(r, copied)
			p.pin(dir)
		}
	}
	for _, path := range slices.Concat(a.records, a.files) {
		if r := trace(path); r.exists && !p.steered(r) {
			p.records = append(p.records, p.mount(r, shared))
		}
	}
	for _, dir := range a.state {
		p.addLinked(trace(dir).real, installationDepth)
	}
	for _, path := range a.programs {
		p.pin(path)
	}
	for path, text := range a.added {
		p.write(path, []byte(text))
	}
	if a.trustFile != "" {
		// The answer to its question would be lost with the private copy, and the sandbox is what makes the folder safe.
		state, _ := os.ReadFile(a.trustFile) // a fresh install has none
		p.write(a.trustFile, withMember(state, []string{"projects", p.project.root, "hasTrustDialogAccepted"}, "true"))
	}
	target, err := install.Find(a.name)
	if err != nil {
		return err
	}
	settings, err := target.Render(inside.Program)
	if err == nil && !p.write(target.Path, settings) {
		err = fmt.Errorf("%s is in a folder that the sandbox shares, so it cannot have a copy of its own; take that folder out of sandbox.writable", target.Path)
	}
	return err
}

// addLinked mounts what the links in an agent's folder lead to, such as settings that are kept with the user's dot files.
func (p *plan) addLinked(dir string, depth int) {
	entries, _ := os.ReadDir(dir) // the folder need not exist
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case p.at(path) == shared:
		case entry.IsDir() && depth > 1:
			p.addLinked(path, depth-1)
		case entry.Type()&os.ModeSymlink != 0:
			p.pin(path)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				p.offer(path, readOnly)
			} else if err == nil && info.IsDir() && !p.broad(trace(path).real) {
				p.offer(path, copied)
			}
		}
	}
}

// rules tells the guard about the layout.
func (p *plan) rules() guard.Rules {
	r := guard.Rules{Shared: p.with(shared), Private: p.with(copied), Records: p.records, GitDir: p.project.gitDir, Sealed: []string{p.home}}
	// A pin above a shared folder would stop all writing to it, and anywhere else there is nothing to guard.
	for _, path := range p.pinned {
		if p.at(filepath.Dir(path)) == shared && p.mounts[path].access != shared && !slices.Contains(p.records, path) {
			r.Pinned = append(r.Pinned, path)
		}
	}
	slices.Sort(r.Pinned)
	r.Pinned = slices.Compact(r.Pinned)
	temporary := []string{"/tmp", "/var/tmp", trace(p.env["TMPDIR"]).real}
	for dir := p.project.root; dir != "/"; {
		dir = filepath.Dir(dir)
		if !slices.Contains(temporary, dir) {
			r.Sealed = append(r.Sealed, dir)
		}
	}
	return r
}

// insideEnviron is the program's environment, but for the addresses that only the init process knows.
func (p *plan) insideEnviron(secret []string) environ {
	env := p.env.confined(p.login, secret)
	for name, value := range parseEnviron(p.agent.env) {
		if _, set := env[name]; !set {
			env[name] = value
		}
	}
	env["PATH"] = strings.TrimPrefix(env["PATH"]+":"+ownFolder, ":")
	env[inside.Env] = p.project.root
	return env
}
