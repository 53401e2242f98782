package hook

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"approvalbot/agents/gitcmd"
)

const (
	// gitTimeout is how long one look at the repository may hold up the agent.
	gitTimeout = 3 * time.Second
	// maxChangeLines is how many commits, changed files or new files are named.
	maxChangeLines = 15
)

// git returns the lines that a git command prints in the project, or none if it fails.
//
// The hook runs outside the agent's sandbox, so git must start no program that the repository's config names.
// The settings given here are emptied, besides those that gitcmd turns off.
func (h *handler) git(ctx context.Context, emptied []string, args ...string) []string {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	cmd := gitcmd.New(ctx, h.project().Top, h.Environ, args...)
	cmd.WaitDelay = time.Second
	cmd.Env = append(cmd.Env, fmt.Sprint("GIT_CONFIG_COUNT=", len(emptied)))
	for i, key := range emptied {
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", i))
	}
	out, err := cmd.Output()
	if err != nil {
		return nil
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}

// head returns the commit that is checked out, or "".
func (h *handler) head(ctx context.Context) string {
	return strings.Join(h.git(ctx, nil, "rev-parse", "--verify", "HEAD"), "")
}

// changes lists the commits since base, and how the work tree differs from it. It is empty outside a repository.
func (h *handler) changes(ctx context.Context, base string) string {
	if base == "" || strings.Trim(base, "0123456789abcdef") != "" {
		base = "HEAD"
	}
	// Every repository has a format version, so an empty answer means that the filters are not known.
	filters := h.git(ctx, nil, "config", "--name-only", "--get-regexp", `^(filter\.|core\.repositoryformatversion$)`)
	if len(filters) == 0 {
		return ""
	}
	filters = slices.DeleteFunc(filters, func(key string) bool { return !strings.HasPrefix(key, "filter.") })

	commits := h.git(ctx, nil, "rev-list", "--no-commit-header", "--format=commit %h %s", base+"..HEAD", "--")
	changed := h.git(ctx, filters, "diff-index", "--stat=72", "--stat-graph-width=10", fmt.Sprint("--stat-count=", maxChangeLines),
		"--no-ext-diff", "--no-textconv", "--ignore-submodules=all", base, "--")
	added := h.git(ctx, nil, "ls-files", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
	for i, name := range added {
		added[i] = "untracked " + name
	}
	return strings.Join(slices.Concat(firstLines(commits), changed, firstLines(added)), "\n")
}

func firstLines(lines []string) []string {
	if len(lines) <= maxChangeLines {
		return lines
	}
	return append(lines[:maxChangeLines], fmt.Sprintf("and %d more", len(lines)-maxChangeLines))
}
