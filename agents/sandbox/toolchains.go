//go:build linux

package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"approvalbot/core/mask"
	"approvalbot/core/policy/pathname"
)

// systemFolders hold no user's data and no service's socket. /run, /var and /home are left out for that reason.
const systemFolders = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix/store /snap /run/current-system /var/lib/dpkg /var/cache/fontconfig"

// toolFolders are read by toolchains, although no folder on PATH leads to them. Each is a variable, and the default below the home folder.
var toolFolders = [][2]string{
	{"RUSTUP_HOME", ".rustup"}, {"", ".local/lib"}, {"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"}, {"", ".local/share/pipx"},
	{"PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"}, {"", ".tool-versions"}, {"", ".terminfo"},
}

// toolVariables name further files that toolchains read.
const toolVariables = "GOROOT JAVA_HOME VIRTUAL_ENV CONDA_PREFIX TERMINFO SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS"

func caches(env environ) []string {
	goSettings, _ := os.ReadFile(goEnvFile(env)) // most users have none
	goEnv := parseEnviron(strings.Split(string(goSettings), "\n"))
	goVariable := func(name string) string { return cmp.Or(env[name], goEnv[name]) }
	goPath, _, _ := strings.Cut(cmp.Or(goVariable("GOPATH"), env.folder("", "go")), ":")
	cache := env.folder("XDG_CACHE_HOME", ".cache")
	return []string{
		cmp.Or(goVariable("GOCACHE"), cache+"/go-build"), goPath + "/pkg", goVariable("GOMODCACHE"),
		cmp.Or(env["NPM_CONFIG_CACHE"], env.folder("npm_config_cache", ".npm")), cache + "/yarn", cache + "/node", cache + "/node-gyp",
		env.folder("XDG_DATA_HOME", ".local/share") + "/pnpm/store",
		cmp.Or(env["PIP_CACHE_DIR"], cache+"/pip"), cmp.Or(env["UV_CACHE_DIR"], cache+"/uv"),
		env.folder("CARGO_HOME", ".cargo"), env["CARGO_TARGET_DIR"],
	}
}

func goEnvFile(env environ) string {
	return cmp.Or(env["GOENV"], env.folder("XDG_CONFIG_HOME", ".config")+"/go/env")
}

// addToolchains mounts the programs on PATH with what they need, and returns the folders in which to look for credentials.
func (p *plan) addToolchains(programs []string) (mounted []string) {
	offer := func(path string, a access) {
		if dir := p.offer(path, a); dir != "" {
			mounted = append(mounted, dir)
		}
	}
	for _, cache := range caches(p.env) {
		if filepath.IsAbs(cache) && !p.broad(trace(cache).real) {
			offer(cache, copied)
			p.ensure(cache)
		}
	}
	for _, folder := range toolFolders {
		offer(p.env.folder(folder[0], folder[1]), readOnly)
	}
	for name := range strings.FieldsSeq(toolVariables) {
		if path := p.env[name]; filepath.IsAbs(path) && !p.broad(trace(path).real) {
			offer(path, readOnly)
		}
	}
	for _, dir := range filepath.SplitList(p.env["PATH"]) {
		r := trace(dir)
		if !filepath.IsAbs(dir) || !r.exists || p.steered(r) || p.at(r.real) == shared || p.broad(r.real) || onWindowsDrive(r.real) {
			continue
		}
		offer(p.installation(r.real), readOnly)
		offer(dir, readOnly)
		if !slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, r.real) {
			programs = append(programs, linksIn(r.real)...)
		}
	}
	for _, program := range programs {
		r := trace(program)
		if info, err := os.Stat(r.real); err != nil || !info.Mode().IsRegular() || p.steered(r) {
			continue
		}
		if dir := filepath.Dir(r.real); p.at(r.real) == empty && !p.broad(dir) {
			offer(p.installation(dir), readOnly)
		}
		if p.at(r.real) != copied {
			offer(program, readOnly)
		}
	}
	p.copySettings()
	return mounted
}

// onWindowsDrive recognises the folders that WSL adds to PATH, whose programs would run outside.
func onWindowsDrive(dir string) bool {
	drive, _, _ := strings.Cut(strings.TrimPrefix(dir, "/mnt/"), "/")
	return len(drive) == 1
}

func linksIn(dir string) (links []string) {
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed is mounted as it is
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink != 0 {
			links = append(links, filepath.Join(dir, entry.Name()))
		}
	}
	return links
}

// installation returns the folder that a folder of programs belongs to.
func (p *plan) installation(dir string) string {
	if before, _, ok := strings.Cut(dir+"/", "/node_modules/"); ok {
		return before + "/node_modules"
	}
	if parent := filepath.Dir(dir); slices.Contains([]string{"bin", "sbin", "shims", "libexec"}, filepath.Base(dir)) && !p.broad(parent) {
		return parent
	}
	return dir
}

// broad reports whether a folder holds much more than one installation.
func (p *plan) broad(dir string) bool {
	general := append(strings.Fields("/tmp /var/tmp /var/lib /run/user /home /root /mnt /media /srv /dev /proc"), p.project.root)
	general = append(general, below(p.home, ".local/share .local/state .config .cache Downloads Documents Desktop")...)
	return isCredentialFolder(dir) || slices.ContainsFunc(general, func(path string) bool { return pathname.Within(path, dir) })
}

// copySettings gives package managers the user's choice of registry, without the lines that hold a secret or name another proxy.
func (p *plan) copySettings() {
	settings := p.env.folder("XDG_CONFIG_HOME", ".config")
	cargo := p.env.folder("CARGO_HOME", ".cargo")
	for _, path := range []string{
		goEnvFile(p.env), p.env.folder("NPM_CONFIG_USERCONFIG", ".npmrc"), p.env.folder("", ".pip/pip.conf"),
		settings + "/pip/pip.conf", settings + "/uv/uv.toml", cargo + "/config.toml", cargo + "/config",
	} {
		r := trace(path)
		text, err := os.ReadFile(r.real)
		if err != nil || !filepath.IsAbs(path) || p.steered(r) || slices.Contains(p.named, r.real) {
			continue
		}
		var kept []byte
		for line := range strings.Lines(string(text)) {
			key, _, isSetting := strings.Cut(strings.ToLower(line), "=")
			private := slices.ContainsFunc([]string{"token", "auth", "password", "secret"}, func(word string) bool { return strings.Contains(key, word) })
			proxy := strings.Contains(key, "proxy") && !strings.HasPrefix(key, "go")
			if (!isSetting || !private && !proxy) && mask.Secrets(line) == line {
				kept = append(kept, line...)
			}
		}
		p.write(path, kept)
	}
}
