//go:build linux

package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"approvalbot/agents/gitcmd"
	"approvalbot/agents/toolpath"
	"approvalbot/core/mask"
	"approvalbot/core/policy/pathname"
)

// gitSetting is one line of git's config as it applies in the project.
type gitSetting struct{ scope, file, key, value string }

func readGitConfig(ctx context.Context, root string) ([]gitSetting, error) {
	out, err := gitcmd.Output(gitcmd.New(ctx, root, os.Environ(), "config", "--list", "-z", "--show-scope", "--show-origin"))
	if err != nil {
		return nil, fmt.Errorf("git's config cannot be read, so the sandbox cannot know what git runs: %w", err)
	}
	var settings []gitSetting
	for fields := strings.Split(string(out), "\x00"); len(fields) >= 3; fields = fields[3:] {
		key, value, hasValue := strings.Cut(fields[2], "\n")
		if !hasValue {
			value = "true"
		}
		if file, ok := strings.CutPrefix(fields[1], "file:"); ok {
			settings = append(settings, gitSetting{fields[0], toolpath.Absolute(root, file), key, value})
		}
	}
	return settings, nil
}

// copyGitConfig gives git inside the user's name and habits, without their credentials or their signing key.
// The hidden files are ignored there, so that their stand-ins are not committed.
func (p *plan) copyGitConfig(settings []gitSetting, hidden []string) {
	excludes := p.env.folder("XDG_CONFIG_HOME", ".config") + "/git/ignore"
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var config []byte
	for _, s := range settings {
		section, rest, _ := strings.Cut(s.key, ".")
		dot := strings.LastIndexByte(rest, '.')
		name := rest[dot+1:]
		switch {
		case s.scope != "global":
		case s.key == "core.excludesfile":
			excludes = toolpath.ExpandHome(s.value, p.home)
		case slices.Contains(strings.Fields("credential http url include includeif gpg sendemail maintenance"), section),
			slices.Contains(strings.Fields("gpgsign signingkey sshcommand fsmonitor askpass template templatedir"), name),
			strings.Contains(name, "token"), holdsSecret(name, s.value):
		case dot >= 0:
			config = fmt.Appendf(config, "[%s \"%s\"]\n\t%s = \"%s\"\n", section, quote(rest[:dot]), name, quote(s.value))
		default:
			config = fmt.Appendf(config, "[%s]\n\t%s = \"%s\"\n", section, name, quote(s.value))
		}
	}
	var ignored []byte
	if r := trace(toolpath.Absolute(p.project.root, excludes)); !p.steered(r) {
		ignored, _ = os.ReadFile(r.real) // most users have none
	}
	for _, path := range hidden {
		ignored = fmt.Appendf(ignored, "\n/%s", pathname.Escape(path))
	}
	p.files[ownFolder+"/gitignore"] = ignored
	p.write(p.home+"/.gitconfig", fmt.Appendf(config, "[core]\n\texcludesFile = %s/gitignore\n", ownFolder))

	// A CI job's checkout, or a remote with a password in it, leaves a credential in the repository's own config.
	own, _ := os.ReadFile(p.project.gitDir + "/config") // there may be no repository
	if masked := mask.Secrets(string(own)); masked != string(own) {
		p.mounts[trace(p.project.gitDir+"/config").real] = mount{replaced, masked}
	}
}
