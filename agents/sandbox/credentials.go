//go:build linux

package sandbox

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"approvalbot/agents/gitcmd"
	"approvalbot/core/policy/preset"
)

// systemCredentials are the secrets in the system's folders. An ordinary user cannot read most of them anyway.
const systemCredentials = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/security/opasswd /etc/sudoers /etc/sudoers.d /etc/ssh /etc/ssl/private " +
	"/etc/pki/tls/private /etc/letsencrypt /etc/wireguard /etc/NetworkManager/system-connections /etc/krb5.keytab /etc/kubernetes /etc/rancher " +
	"/etc/apt/auth.conf /etc/apt/auth.conf.d /etc/credstore /etc/approvalbot"

// The depths to which folders are searched for credentials.
const (
	// installationDepth reaches an installation's own settings, and spares the search of its libraries.
	installationDepth = 2
	anyDepth          = -1
)

// findCredentials returns the credentials and sockets below a folder, relative to it. A folder
// that cannot be listed counts as one, since the inside could make it readable again.
func findCredentials(root string, depth int) (found []string) {
	var search func(dir string, depth int)
	search = func(dir string, depth int) {
		entries, err := os.ReadDir(filepath.Join(root, dir))
		if os.IsPermission(err) && dir != "" {
			found = append(found, dir)
		}
		for _, entry := range entries {
			name := filepath.Join(dir, entry.Name())
			switch kind := entry.Type(); {
			case kind&(fs.ModeSocket|fs.ModeNamedPipe) != 0, kind.IsRegular() && isCredential(root, name):
				found = append(found, name)
			case !kind.IsDir() || slices.Contains([]string{".git", "node_modules", "site-packages"}, entry.Name()):
			case isCredentialFolder(name):
				found = append(found, name)
			case depth != 1:
				search(name, depth-1)
			}
		}
	}
	search("", depth)
	return found
}

func isCredentialFolder(path string) bool { return preset.Credential(path + "/any.go") }

// isCredential goes by a file's name, but spares certificates and programs.
func isCredential(root, name string) bool {
	// Some names count only in a certain folder, as in .docker/config.json.
	if inRoot := filepath.Join(filepath.Base(root), name); !preset.Credential(name) && (isCredentialFolder(root) || !preset.Credential(inRoot)) {
		return false
	}
	if filepath.Ext(name) == ".pem" {
		content, err := os.ReadFile(filepath.Join(root, name))
		return err != nil || bytes.Contains(content, []byte("PRIVATE KEY"))
	}
	return filepath.Base(filepath.Dir(filepath.Join(root, name))) != "bin" || strings.Contains(filepath.Base(name), ".")
}

// hideCredentials covers those below a folder, except the ones that the config names.
func (p *plan) hideCredentials(root string, depth int) (hidden []string) {
	for _, name := range findCredentials(root, depth) {
		path := filepath.Join(root, name)
		if _, written := p.files[path]; !written && !slices.Contains(p.named, path) && p.hide(path) {
			hidden = append(hidden, name)
		}
	}
	return hidden
}

func (p *plan) hideSystemCredentials() {
	for path := range strings.FieldsSeq(systemCredentials) {
		if r := trace(path); !slices.Contains(p.named, r.real) && unix.Access(r.real, unix.R_OK) == nil {
			p.hide(r.real)
		}
	}
}

// hideProjectCredentials covers the project's own, and returns their names. A tracked file shows what
// git already holds, so test data stays usable, and a secret that was typed over a template does not show.
func (p *plan) hideProjectCredentials(ctx context.Context) (hidden []string) {
	byRepository := map[string][]string{}
	for _, name := range p.hideCredentials(p.project.root, anyDepth) {
		path := filepath.Join(p.project.root, name)
		repository := filepath.Dir(path)
		for repository != p.project.root && !trace(repository+"/.git").exists {
			repository = filepath.Dir(repository)
		}
		byRepository[repository] = append(byRepository[repository], path[len(repository)+1:])
	}
	for repository, names := range byRepository {
		tracked := stagedContent(ctx, repository, names)
		for _, name := range names {
			path := filepath.Join(repository, name)
			staged, isTracked := tracked[name]
			if info, err := os.Lstat(path); isTracked && err == nil && info.Mode().IsRegular() {
				if content, err := os.ReadFile(path); err == nil && string(content) == staged {
					delete(p.mounts, path)
					continue
				}
				p.mounts[path] = mount{replaced, staged}
			}
			p.pin(path) // or it could be moved to where the next search does not look
			hidden = append(hidden, path[len(p.project.root)+1:])
		}
	}
	slices.Sort(hidden)
	return hidden
}

// stagedContent returns what a repository's index holds for those of the files that it tracks.
func stagedContent(ctx context.Context, repository string, names []string) map[string]string {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.ContainsAny(name, "\r\n") })
	cmd := gitcmd.New(ctx, repository, os.Environ(), "cat-file", "--batch=%(objectsize)")
	cmd.Stdin = strings.NewReader(":./" + strings.Join(names, "\n:./") + "\n")
	out, _ := cmd.Output() // without a repository nothing is tracked
	content, rest := map[string]string{}, string(out)
	for _, name := range names {
		var header string
		header, rest, _ = strings.Cut(rest, "\n")
		if size, err := strconv.Atoi(header); err == nil && size < len(rest) {
			content[name], rest = rest[:size], rest[size+1:]
		}
	}
	return content
}
