package hook

import (
	"cmp"
	"os"
	"strings"

	"approvalbot/core/policy/host"
	"approvalbot/core/policy/lookup"
)

// project returns the repository that the agent works in, as policy sees it.
func (h *handler) project() lookup.Project {
	return lookup.New(h.Host).Project(host.RealPath(cmp.Or(h.Project, h.event.Cwd)))
}

// branch returns the branch that is checked out in a project, or "". Starting git would double the cost of a hook call.
func branch(project string) string {
	gitDir, _ := host.GitFolders(project)
	name, ok := strings.CutPrefix(strings.TrimSpace(string(tail(gitDir+"/HEAD", 4096))), "ref: refs/heads/")
	// The reftable format leaves this placeholder in HEAD.
	if !ok || name == ".invalid" {
		return ""
	}
	return name
}

// tail returns at most the last limit bytes of a regular file, and nothing if it cannot be read.
func tail(path string, limit int64) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data := make([]byte, min(info.Size(), limit))
	n, _ := file.ReadAt(data, info.Size()-int64(len(data))) // a file that has shrunk gives less
	return data[:n]
}
