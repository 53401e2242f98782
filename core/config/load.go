package config

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config/json5"
)

// The defaults.
const (
	DefaultListen  = "127.0.0.1:18790"
	DefaultTimeout = 30 * time.Minute

	defaultMaxPending   = 1000
	defaultRepeatDenial = time.Minute
	defaultLongTurn     = 5 * time.Minute
)

// Env is what loading needs from the program.
type Env struct {
	// Platforms are the channels that the binary has.
	Platforms []*chat.Platform
	// Getenv resolves env: secrets. Nil means os.Getenv.
	Getenv func(string) string
	// Storage gives each adapter its storage. It may be nil.
	Storage func(chat.Account) chat.Storage
	// Log is handed to adapters. Nil discards.
	Log *slog.Logger
	// PolicyOnly leaves out accounts and people and resolves no secret, for a
	// command that judges policy without holding the gateway's secrets.
	PolicyOnly bool
	// WithStore resolves store.url and reads people even with PolicyOnly.
	WithStore bool
}

// document is the layout of the file. A node is read later, once its channel is known.
type document struct {
	Schema    string     `json:"$schema"`
	Gateway   *Gateway   `json:"gateway"`
	Store     *Store     `json:"store"`
	Limits    *Limits    `json:"limits"`
	Audit     *Audit     `json:"audit"`
	Approvals *Approvals `json:"approvals"`
	Sessions  *Sessions  `json:"sessions"`
	Tools     *Tools     `json:"tools"`
	Skills    *Skills    `json:"skills"`
	Sandbox   *Sandbox   `json:"sandbox"`
	Agents    *Agents    `json:"agents"`
	Commands  struct {
		Owners    []node `json:"ownerAllowFrom"`
		AllowFrom node   `json:"allowFrom"`
	} `json:"commands"`
	People   map[approval.Person][]node             `json:"people"`
	Groups   *map[approval.Person][]approval.Person `json:"groups"`
	Channels map[approval.Channel]node              `json:"channels"`
}

type loader struct {
	env Env
	src *source
	dir string
	cfg *Config
	// resolved lists the secrets read so far, once for each use.
	resolved []string
	// account is the object that an adapter is being made from.
	account *json5.Value
	// written holds every account in the file, enabled or not.
	written map[chat.Account]bool
}

// Load reads the file at path. An empty path gives the defaults. Every error is an *Error.
func Load(path string, env Env) (*Config, error) {
	if path == "" {
		return Parse("", nil, env)
	}
	data, err := ReadFile(path)
	if err != nil {
		return nil, &Error{File: path, Err: fmt.Errorf("cannot read the config: %w", err)}
	}
	return Parse(path, data, env)
}

// Parse is Load for content in memory. Relative paths in it start from name's folder.
func Parse(name string, data []byte, env Env) (*Config, error) {
	src, err := parseSource(name, data)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(name))
	if err != nil {
		return nil, &Error{File: name, Err: err}
	}
	if env.Getenv == nil {
		env.Getenv = os.Getenv
	}
	env.Log = cmp.Or(env.Log, slog.New(slog.DiscardHandler))
	l := &loader{env: env, src: src, dir: dir, written: map[chat.Account]bool{}, cfg: &Config{
		Path:     name,
		Gateway:  Gateway{Listen: DefaultListen},
		Limits:   Limits{MaxPendingPerAgent: defaultMaxPending},
		Sessions: Sessions{Steering: true, LongTurn: approval.Duration(defaultLongTurn)},
		Approvals: Approvals{
			Timeout:         approval.Duration(DefaultTimeout),
			RepeatDenialFor: approval.Duration(defaultRepeatDenial),
			Exec:            Forwarding{Mode: ToSession},
			Plugin:          Forwarding{Mode: ToSession},
		},
	}}
	if err := l.load(node{loader: l, value: src.root, offset: src.root.Start}); err != nil {
		return nil, err
	}
	return l.cfg, nil
}

func (l *loader) load(root node) error {
	c := l.cfg
	if c.Path != "" && root.absent() {
		root.warnf("the file holds no settings, so the defaults apply")
	}
	doc := document{
		Gateway: &c.Gateway, Store: &c.Store, Limits: &c.Limits, Audit: &c.Audit, Sessions: &c.Sessions,
		Approvals: &c.Approvals, Tools: &c.Tools, Skills: &c.Skills, Sandbox: &c.Sandbox, Agents: &c.Agents, Groups: &c.Groups,
	}
	steps := []func(node) error{
		func(n node) error { return n.walk(refuseRepeats) },
		noteReferences,
		func(n node) error { return n.Decode(&doc) },
		l.checkGateway, checkRetention, l.checkTools, l.checkRules,
	}
	if !l.env.PolicyOnly {
		steps = append(steps, l.readCommands, l.readPeople, l.readChannels, l.checkForwarding, l.checkGroups, l.checkApprovers)
	} else if l.env.WithStore {
		steps = append(steps, l.readPeople)
	}
	for _, step := range steps {
		if err := step(root); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) checkGateway(root node) error {
	c := l.cfg
	const listenForm = `write a host and a port, such as "` + DefaultListen + `"`
	switch {
	case !isListenAddress(c.Gateway.Listen):
		return root.Errorf("gateway.listen", listenForm)
	case c.Gateway.WebhookListen != "" && !isListenAddress(c.Gateway.WebhookListen):
		return root.Errorf("gateway.webhookListen", listenForm)
	case c.Gateway.PublicURL != "" && !isWebURL(c.Gateway.PublicURL):
		return root.Errorf("gateway.publicUrl", `write a whole address, such as "https://approvals.example.com"`)
	case !l.env.PolicyOnly && c.Gateway.Auth.Token != "" && guessable(string(c.Gateway.Auth.Token)):
		return root.Errorf("gateway.auth.token", "this admin token could be guessed; use %d random characters or more, such as `openssl rand -hex 16` prints", minTokenLength)
	case c.Limits.MaxPendingPerAgent < 1:
		return root.Errorf("limits.maxPendingPerAgent", "must be at least 1")
	case c.Approvals.Timeout <= 0:
		return root.Errorf("approvals.timeout", `must be longer than zero, such as "30m"`)
	}
	return nil
}

const minTokenLength = 16

// guessable reports whether a secret is short, a placeholder, or mostly repeats and runs such as "aaaa", "1234" or "passpass".
func guessable(secret string) bool {
	const minNovelPairs = 10
	letters := strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(secret))
	if strings.Contains(letters, "changeme") || strings.Contains(letters, "replaceme") {
		return true
	}
	characters, novelPairs := []rune(secret), 1
	for i := 1; i < len(characters); i++ {
		step := characters[i] - characters[i-1]
		if step != 0 && step != 1 && !strings.Contains(string(characters[:i]), string(characters[i-1:i+1])) {
			novelPairs++
		}
		if novelPairs >= minNovelPairs {
			return len(characters) < minTokenLength
		}
	}
	return true
}

// checkRetention refuses "6m", which would empty the log of somebody who meant months.
func checkRetention(root node) error {
	n := root.at("audit.retention")
	if n.absent() {
		return nil
	}
	count, inMinutes := strings.CutSuffix(strings.ToLower(strings.TrimSpace(n.value.Text)), "m")
	if months, err := strconv.Atoi(count); inMinutes && err == nil && months > 0 {
		return n.errorf(`"m" could be minutes or months; write "%dd" for months, or else hours, such as "1h"`, 30*months)
	}
	return nil
}

func isListenAddress(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

func isWebURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") && !strings.ContainsAny(address, "?#")
}
