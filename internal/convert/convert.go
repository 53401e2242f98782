// Package convert turns an OpenClaw config and approvals document into a config of
// ours. It holds no list of our keys: it asks the config loader what does not fit.
//
// The document comes from state/openclaw.sqlite, else from exec-approvals.json. A
// tools.deny that covers exec becomes security "deny", agents.entries becomes agents.list,
// skills.load.extraDirs becomes skills.dirs, and an $include becomes its text. Entries that
// allow-always stored are left out, because they pin a hash of OpenClaw's own.
package convert

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/config/json5"
	"approvalbot/core/mask"
)

// Options say what to convert, and for which program.
type Options struct {
	// Source is the openclaw.json.
	Source string
	// Approvals is an exec-approvals.json. With none, the document is looked for beside Source.
	Approvals string
	Platforms []*chat.Platform
	Getenv    func(string) string
}

// Report says what became of the settings. It names keys and never holds a secret.
type Report struct {
	// Approvals is where the approvals document was found.
	Approvals string   `json:"approvals,omitempty"`
	Entries   int      `json:"allowlistEntries"`
	LeftOut   []string `json:"leftOut"`
	Differs   []string `json:"differs"`
	// Unset names the variables that the config needs and this environment lacks.
	Unset []string `json:"unsetVariables"`
}

type converter struct {
	Options
	report Report
	root   *json5.Value
	// comments go above the member that holds a value.
	comments map[*json5.Value]string
	includes int
}

// Convert returns a commented config that loads once the report's unset variables are set.
func Convert(o Options) (text []byte, report Report, err error) {
	o.Source, err = filepath.Abs(o.Source)
	if err != nil {
		return nil, report, err
	}
	c := &converter{Options: o, comments: map[*json5.Value]string{}, report: Report{LeftOut: []string{}, Differs: []string{}, Unset: []string{}}}
	c.root, err = c.read(o.Source)
	if err != nil {
		return nil, report, err
	}
	if c.root.Kind != json5.Object {
		return nil, report, fmt.Errorf("%s is not an OpenClaw config, which is one object in { }", o.Source)
	}
	document, err := c.readDocument()
	if err == nil {
		err = c.translate()
	}
	if err != nil {
		return nil, report, err
	}
	restore, err := c.fit()
	if err != nil {
		return nil, report, err
	}
	cfg, _, err := c.load()
	if err == nil {
		c.absorb(cfg, document)
		cfg, _, err = c.load()
	}
	if err != nil {
		return nil, report, err
	}
	c.compare(cfg)
	restore()
	return c.print().text, c.report, nil
}

func (c *converter) leave(path, why string) {
	c.report.LeftOut = append(c.report.LeftOut, mask.Line(mask.Secrets(path)+": "+mask.Secrets(why)))
}

func (c *converter) differs(format string, args ...any) {
	if line := mask.Line(fmt.Sprintf(format, args...)); !slices.Contains(c.report.Differs, line) {
		c.report.Differs = append(c.report.Differs, line)
	}
}

// compare reports where the same settings behave otherwise here.
func (c *converter) compare(cfg *config.Config) {
	if exec := cfg.Tools.Exec; exec.Security == "" || exec.Ask == "" {
		c.differs(`Where tools.exec.security and ask are unset, they are "allowlist" and "on-miss". OpenClaw's defaults run everything unasked.`)
	}
	c.differs(`Allow always covers one exact command in one folder, unless tools.exec.allowAlwaysScope is "program".`)
	c.differs("A prompt that cannot be delivered, or that times out, is a denial and never falls to askFallback.")
	c.differs("Pending requests outlast a restart.")
	if channels := c.root.Get("channels"); channels != nil && len(channels.Members) > 0 {
		c.differs(`Only the people whom the config lists may answer: "*" and OpenClaw's paired senders count for nobody.`)
		c.differs("A chat bot serves one program at a time: stop OpenClaw's use of each, or make a new bot.")
	}
	if cfg.Gateway.Auth.Token != "" {
		c.differs("gateway.auth.token can decide requests, on %s. If an agent can read openclaw.json, choose a new one.", cfg.Gateway.Listen)
	}
	for _, warning := range cfg.Warnings {
		_, problem, _ := strings.Cut(warning, ": ") // its line is not yet the file's
		c.differs("%s", problem)
	}
	for _, name := range cfg.SecretEnv {
		if c.Getenv(name) == "" && json5.IsBareKey(name) {
			c.report.Unset = append(c.report.Unset, name)
		}
	}
}
