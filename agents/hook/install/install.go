// Package install puts the hook into an agent's settings, takes it out again, and says whether it is in force.
//
// It changes only its own entries, keeps every other byte of the file, and leaves a file that it cannot read untouched.
// An installed hook keeps its way of asking unless it is given another.
package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"approvalbot/agents/hook"
	"approvalbot/core/policy/exchange"
	"approvalbot/internal/atomicfile"
)

// Target is the file in which an agent looks for the hook.
type Target struct {
	Agent hook.Name `json:"agent"`
	Path  string    `json:"path"`
}

// Find returns the current user's target for an agent, whether or not the file exists.
func Find(agent hook.Name) (Target, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Target{}, fmt.Errorf("cannot find the agent's settings: %w", err)
	}
	folder := func(variable, name string) string { return cmp.Or(os.Getenv(variable), filepath.Join(home, name)) }
	path, err := filepath.Abs(map[hook.Name]string{
		hook.Claude:   filepath.Join(folder("CLAUDE_CONFIG_DIR", ".claude"), "settings.json"),
		hook.Codex:    filepath.Join(folder("CODEX_HOME", ".codex"), "hooks.json"),
		hook.Gemini:   filepath.Join(folder("GEMINI_CLI_HOME", ""), ".gemini", "settings.json"),
		hook.Cursor:   filepath.Join(home, ".cursor", "hooks.json"),
		hook.OpenCode: filepath.Join(folder("XDG_CONFIG_HOME", ".config"), "opencode", "plugins", "approvalbot.js"),
	}[agent])
	return Target{agent, path}, err
}

// InUse reports whether the agent seems to be used here: it has a settings folder, or is on PATH.
func (t Target) InUse() bool {
	dir := filepath.Dir(t.Path)
	if t.Agent == hook.OpenCode {
		dir = filepath.Dir(dir)
	}
	_, noFolder := os.Stat(dir)
	_, noProgram := exec.LookPath(string(t.Agent))
	return noFolder == nil || noProgram == nil
}

// Options say how the agent calls the hook.
type Options struct {
	// Program is the absolute path of the bot. Empty means this executable.
	Program string
	// Flags are passed to `bot hook`, such as --state-dir with an absolute path.
	Flags []string
	// Way is how the hook asks. If it is empty, an installed hook keeps its way and a new one follows where it can.
	Way hook.Way
	// Race lets a strict hook ask in Claude Code's dialog as well as through the gateway.
	Race bool
	// Trust records in Codex's config that the user trusts the hook.
	Trust bool
}

// Report says how an agent's hook stands.
type Report struct {
	Target
	Installed bool `json:"installed"`
	// Changed is set if Install or Uninstall wrote to the file.
	Changed bool `json:"changed,omitempty"`
	// Command is the hook's command line.
	Command []string `json:"command,omitempty"`
	Way     hook.Way `json:"way,omitempty"`
	// Outdated is set if the hook gates calls, but lacks the entries for questions and ends of turn.
	Outdated bool `json:"outdated,omitempty"`
	// Problems are the reasons why an installed hook may not be gating the agent.
	Problems []Problem `json:"problems,omitempty"`
}

// InForce reports whether the hook is installed and nothing was found wrong.
func (r Report) InForce() bool { return r.Installed && len(r.Problems) == 0 }

// Reinstall returns the command that installs the hook again, with the options that it has and the given ones.
func (r Report) Reinstall(flags ...string) string {
	words := []string{"bot", "hook", "install", string(r.Agent)}
	if r.Agent == hook.Codex {
		words = append(words, "--trust")
	}
	options := slices.DeleteFunc(slices.Clone(r.Command[3:]), func(word string) bool { return word == followFlag })
	if i := slices.Index(options, timeoutFlag); i >= 0 {
		options = slices.Delete(options, i, min(i+2, len(options)))
	}
	return exchange.Command{Argv: slices.Concat(words, options, flags)}.Display()
}

// Problem is a fault and its remedy.
type Problem struct {
	Detail string `json:"detail"`
	Fix    string `json:"fix"`
}

// format is a kind of file that holds the hook. Its content is nil while the file does not exist.
type format interface {
	// with returns the content with the hook's command line set, or with the hook removed if that is nil.
	with(content []byte, command []string) ([]byte, error)
	// command returns the command line that is installed, if any.
	command(content []byte) ([]string, error)
	// gates reports whether the parts that gate calls are as this release or the last one wrote them.
	gates(content []byte, command []string) bool
}

func (t Target) format() format {
	if t.Agent == hook.OpenCode {
		return plugin{}
	}
	return settings{t.Agent}
}

// Install adds the hook, or brings the one that is there into line with o. All else in the file stays as it is.
func (t Target) Install(ctx context.Context, o Options) (Report, error) {
	o.Way = cmp.Or(o.Way, t.usualWay())
	command, err := commandLine(t.Agent, o)
	if err != nil {
		return Report{}, err
	}
	changed, err := t.rewrite(command)
	if err != nil {
		return Report{}, err
	}
	if o.Trust {
		if err := t.trust(ctx); err != nil {
			return Report{}, fmt.Errorf("the hook is in %s, but Codex will skip it until it is trusted: %w", t.Path, err)
		}
	}
	report, err := t.Status(ctx)
	report.Changed = changed
	return report, err
}

// usualWay is the way of the hook that is installed, or else that of a new one.
func (t Target) usualWay() hook.Way {
	// A file that cannot be read is reported when it is rewritten.
	content, _ := os.ReadFile(t.Path)
	command, _ := t.format().command(content)
	if command == nil {
		return defaultWay(t.Agent)
	}
	return wayOf(command)
}

// defaultWay is the way of a new hook.
func defaultWay(agent hook.Name) hook.Way {
	if agent.CanFollow() {
		return hook.Follow
	}
	return hook.Strict
}

// Uninstall removes what Install added.
func (t Target) Uninstall() (Report, error) {
	changed, err := t.rewrite(nil)
	return Report{Target: t, Changed: changed}, err
}

func (t Target) rewrite(command []string) (changed bool, err error) {
	err = atomicfile.Update(t.Path, func(content []byte) ([]byte, error) {
		updated, err := t.format().with(content, command)
		changed = err == nil && !bytes.Equal(updated, content)
		return updated, err
	})
	if err != nil {
		return false, fmt.Errorf("%s was left as it is: %w", t.Path, err)
	}
	return changed, nil
}

// Status says whether the hook would gate the agent if that were started in the working folder, and changes nothing.
// For Codex it starts the agent to ask whether it loads and trusts the hook.
func (t Target) Status(ctx context.Context) (Report, error) {
	report := Report{Target: t}
	content, err := os.ReadFile(t.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return report, nil
	}
	if err == nil {
		report.Command, err = t.format().command(content)
	}
	if err != nil {
		return report, fmt.Errorf("%s: %w", t.Path, err)
	}
	if report.Command == nil {
		return report, nil
	}
	report.Installed, report.Way = true, wayOf(report.Command)

	reinstall := "run `" + report.Reinstall() + "` again"
	if _, err := exec.LookPath(report.Command[0]); err != nil {
		report.Problems = append(report.Problems, Problem{report.Command[0] + " cannot be run, so every tool call is refused", reinstall})
	}
	if t.format().gates(content, report.Command) {
		current, err := t.format().with(content, report.Command)
		report.Outdated = err != nil || !bytes.Equal(current, content)
	} else {
		report.Problems = append(report.Problems, Problem{"the hook is not as it was installed, so some calls or failures may get past it", reinstall})
	}
	dir, err := os.Getwd()
	if err != nil {
		return report, fmt.Errorf("cannot read this folder's settings: %w", err)
	}
	report.Problems = append(report.Problems, t.switchedOff(dir)...)
	if t.Agent == hook.Codex {
		t.checkTrust(ctx, dir, &report)
	}
	return report, nil
}
