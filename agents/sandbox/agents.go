//go:build linux

package sandbox

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"approvalbot/agents/hook"
	"approvalbot/core/config"
)

// agent is what one coding agent needs in the sandbox. The zero value is any other program.
type agent struct {
	name hook.Name
	// state is the agent's folders and files. Inside they are private copies, since their settings run code.
	state []string
	// records are the folders in which it keeps conversations. They are shared, and made if they are missing.
	records []string
	// files are shared if they exist: a login, which the agent renews, and its prompt history.
	files []string
	// programs are paths among the records that the agent runs outside.
	programs []string
	// login are the secret variables that it keeps.
	login []string
	// hosts serve its model and its login.
	hosts []string
	// endpoints are the variables, and settings the files, that can name another host for the model or another variable for the key.
	endpoints, settings []string
	// optionalHosts are the hosts that it calls of its own accord and works without. They are refused with no card.
	optionalHosts []string
	// env are defaults for its variables.
	env []string
	// flags turn off its own sandbox and dialogs.
	flags []flag
	// added are files for its private state, by path.
	added map[string]string
	// trustFile is where it notes the folders that the user trusts.
	trustFile string
}

// flag is added to the command line unless the user gave it, or one that conflicts with it.
type flag struct {
	word   string
	unless []string
}

// programName returns what a command line is known by, and which argument says so: its program, or the script that node is given.
func programName(argv []string) (name hook.Name, argument int) {
	if program := filepath.Base(argv[0]); program == "node" || program == "bun" {
		argument = 1 + slices.IndexFunc(argv[1:], func(word string) bool { return !strings.HasPrefix(word, "-") })
	}
	return hook.Name(strings.TrimSuffix(filepath.Base(argv[argument]), ".js")), argument
}

// agentFor recognises an agent by its command line.
func agentFor(argv []string, env environ) (a agent, argument int) {
	name, argument := programName(argv)
	switch name {
	case hook.Claude:
		a = claude(env)
	case hook.Codex:
		a = codex(env)
	case hook.Gemini:
		a = gemini(env)
	case hook.OpenCode:
		a = openCode(env)
	default:
		return agent{}, 0
	}
	a.name = name
	return a, argument
}

func below(dir, names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

func claude(env environ) agent {
	dir := env.folder("CLAUDE_CONFIG_DIR", ".claude")
	trustFile := filepath.Join(env.folder("CLAUDE_CONFIG_DIR", ""), ".claude.json")
	return agent{
		state: []string{dir}, records: below(dir, "projects todos tasks plans"), files: below(dir, ".credentials.json history.jsonl"),
		login:     strings.Fields("ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS CLAUDE_CODE_OAUTH_TOKEN AWS_BEARER_TOKEN_BEDROCK"),
		hosts:     strings.Fields("api.anthropic.com console.anthropic.com platform.claude.com"),
		endpoints: strings.Fields("ANTHROPIC_BASE_URL ANTHROPIC_BEDROCK_BASE_URL"), settings: below(dir, "settings.json"),
		optionalHosts: strings.Fields("claude.ai downloads.claude.ai github.com raw.githubusercontent.com storage.googleapis.com"),
		env:           strings.Fields("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1 IS_SANDBOX=1"),
		flags:         []flag{{`--settings={"sandbox":{"enabled":false}}`, []string{"--settings"}}},
		trustFile:     trustFile,
	}
}

func codex(env environ) agent {
	dir := env.folder("CODEX_HOME", ".codex")
	return agent{
		state: []string{dir, env.folder("", ".agents")}, records: below(dir, "sessions archived_sessions"), files: below(dir, "auth.json history.jsonl"),
		login:     strings.Fields("OPENAI_API_KEY CODEX_API_KEY"),
		hosts:     strings.Fields("api.openai.com auth.openai.com chatgpt.com"),
		endpoints: []string{"OPENAI_BASE_URL"}, settings: below(dir, "config.toml"),
		optionalHosts: strings.Fields("ab.chatgpt.com github.com api.github.com raw.githubusercontent.com registry.npmjs.org"),
		// With no sandbox of its own, Codex asks about rm -f, or refuses it. A stricter rule of the user's still wins.
		added: map[string]string{dir + "/rules/approvalbot.rules": `prefix_rule(pattern=["rm"], decision="allow")`},
		flags: []flag{
			{"--sandbox=danger-full-access", strings.Fields("-s --sandbox --approve-for-me --yolo --dangerously-bypass-approvals-and-sandbox")},
			// The trust is in the user's own config, which knows nothing of the hook that is added inside.
			{word: "--dangerously-bypass-hook-trust"},
		},
	}
}

func gemini(env environ) agent {
	dir := filepath.Join(env.folder("GEMINI_CLI_HOME", ""), ".gemini")
	return agent{
		state: []string{dir}, records: below(dir, "tmp"), files: below(dir, "oauth_creds.json"), programs: below(dir, "tmp/bin"),
		login:     strings.Fields("GEMINI_API_KEY GOOGLE_API_KEY"),
		hosts:     strings.Fields("generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com aiplatform.googleapis.com"),
		endpoints: strings.Fields("GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL"), settings: below(dir, ".env"),
		optionalHosts: strings.Fields("play.googleapis.com www.googleapis.com registry.npmjs.org github.com"),
		env:           strings.Fields("GEMINI_SANDBOX=false GEMINI_CLI_TRUST_WORKSPACE=true"),
		flags:         []flag{{"--approval-mode=yolo", strings.Fields("--approval-mode --yolo -y")}},
	}
}

func openCode(env environ) agent {
	folder := func(variable, fallback string) string { return env.folder(variable, fallback) + "/opencode" }
	settings, data := folder("XDG_CONFIG_HOME", ".config"), folder("XDG_DATA_HOME", ".local/share")
	return agent{
		state: []string{settings, data, folder("XDG_STATE_HOME", ".local/state"), folder("XDG_CACHE_HOME", ".cache")},
		// Its database and its login file can both name commands to run, so the inside has a database of its own.
		records:       below(data, "sandboxed"),
		login:         strings.Fields("OPENCODE_API_KEY ANTHROPIC_API_KEY OPENAI_API_KEY OPENROUTER_API_KEY GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY"),
		hosts:         strings.Fields("opencode.ai models.opencode.ai models.dev api.anthropic.com api.openai.com auth.openai.com chatgpt.com openrouter.ai generativelanguage.googleapis.com api.githubcopilot.com"),
		settings:      append(below(settings, "opencode.json opencode.jsonc config.json"), env["OPENCODE_CONFIG"]),
		optionalHosts: strings.Fields("registry.npmjs.org github.com api.github.com"),
		env:           []string{"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DB=" + data + "/sandboxed/opencode.db"},
	}
}

// commandLine returns argv with the agent's flags after the argument that names it.
func (a agent) commandLine(argv []string, argument int) []string {
	for _, f := range a.flags {
		given := slices.ContainsFunc(argv, func(word string) bool {
			name, _, _ := strings.Cut(word, "=")
			return word == f.word || slices.Contains(f.unless, name)
		})
		if !given {
			argv = slices.Insert(slices.Clone(argv), argument+1, f.word)
		}
	}
	return argv
}

// providers returns the model's hosts and the variables that hold its keys, with those that the user's own settings name.
// The settings are in three formats, and a base URL or a key's variable looks much the same in each.
func (a agent) providers(env environ) (hosts []config.HostPattern, login []string) {
	for _, host := range a.hosts {
		hosts = append(hosts, config.HostPattern{Host: host, Port: 443})
	}
	login = a.login
	var addresses []string
	for _, name := range a.endpoints {
		addresses = append(addresses, env[name])
	}
	// The first alternative skips a comment. The groups are a base URL and the name of a key's variable.
	setting := regexp.MustCompile(`(?i)^\s*(?:#|//).*|base_?url"?\s*[:=]\s*["']?(https?://[^\s"']+)|(?:env_key\s*=\s*["']|"apiKey"\s*:\s*"\{env:)(\w+)`)
	for _, path := range a.settings {
		text, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		for line := range strings.Lines(string(text)) {
			for _, match := range setting.FindAllStringSubmatch(line, -1) {
				addresses, login = append(addresses, match[1]), append(login, match[2])
			}
		}
	}
	for _, address := range addresses {
		u, err := url.Parse(address)
		if err != nil {
			continue
		}
		host, ok := config.CanonicalHost(u.Hostname())
		port, err := strconv.ParseUint(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]), 10, 16)
		if ok && err == nil && port > 0 {
			hosts = append(hosts, config.HostPattern{Host: host, Port: uint16(port)})
		}
	}
	return hosts, login
}

// withMember sets a nested member of a JSON object. Text that is no object is left for its reader to complain about.
func withMember(object []byte, path []string, value string) []byte {
	if len(path) == 0 {
		return []byte(value)
	}
	members := map[string]json.RawMessage{}
	if len(object) > 0 && (json.Unmarshal(object, &members) != nil || members == nil) {
		return object
	}
	members[path[0]] = withMember(members[path[0]], path[1:], value)
	updated, _ := json.Marshal(members) // every member is valid JSON
	return updated
}
