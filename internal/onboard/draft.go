// Package onboard connects a chat account: it learns who the owner is from a
// one-time code, and works out what the config needs for prompts to reach them.
// It edits a Draft in memory, which the caller saves. Adding an owner takes no right from anybody.
package onboard

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/config/json5"
)

const template = `// approvalbot's config, in JSON5. After an edit, check it with "bot doctor" and
// send the gateway SIGHUP. A secret may be written "env:NAME" or "file:PATH".
{
  // The chat accounts. Send the bot /whoami to learn anybody's id.
  channels: {
    %s: {
    },
  },

  commands: {
    // Owners may use /diagnostics and lift a freeze. On some channels they also
    // answer requests when the account lists no approvers.
    ownerAllowFrom: [],
  },

  approvals: {
    // How long a request waits for an answer before it counts as denied.
    // timeout: "30m",

    // "exec" and "plugin" forward commands and other requests to further chats.
  },

  tools: {
    exec: {
      // Commands that pass without asking. Try one with: bot check 'git status'
      // allowlist: [{ pattern: "ls" }],

      // The preset "coding" lets commands that only read inside the project pass.
    },
  },
}
`

// Draft is a config file that is being extended with one account. The first
// fault stops all later edits, and Load returns it.
type Draft struct {
	path     string
	env      config.Env
	platform *chat.Platform
	account  approval.AccountID
	// channel and own are the paths of the channel's keys and of the account's.
	channel, own []string

	text []byte
	err  error
}

// NewDraft starts from the content of the file at path, or from a commented template if there is none.
func NewDraft(path string, content []byte, env config.Env, platform *chat.Platform, account approval.AccountID) *Draft {
	d := &Draft{path: path, env: env, platform: platform, account: account, text: content}
	if len(bytes.TrimSpace(content)) == 0 {
		d.text = fmt.Appendf(nil, template, platform.Name)
	}
	d.channel = []string{"channels", string(platform.Name)}
	accounts := under(d.channel, "accounts")
	standard := under(accounts, string(approval.DefaultAccount))
	fields := platform.Onboarding.Fields
	onChannel := d.isEmpty(accounts) || d.get(standard) == nil && len(fields) > 0 && d.get(under(d.channel, fields[0].Key)) != nil
	isNew := d.isEmpty(d.channel)
	d.open(d.channel[:1])
	d.open(d.channel)
	d.own = d.channel
	if account != approval.DefaultAccount || !onChannel {
		if onChannel && !isNew {
			d.set(standard, "{}") // the account that the channel's own keys make must stay one
		}
		d.own = under(accounts, string(account))
		isNew = d.get(d.own) == nil
	}
	if isNew {
		d.open(d.own)
		d.SetAll(platform.Onboarding.Defaults)
	}
	return d
}

func under(path []string, steps ...string) []string { return slices.Concat(path, steps) }

func (d *Draft) key(dotted string) []string { return under(d.own, strings.Split(dotted, ".")...) }

func (d *Draft) get(path []string) *json5.Value {
	if d.err != nil {
		return nil
	}
	var root *json5.Value
	root, d.err = config.Tree(d.path, d.text)
	if d.err != nil {
		return nil
	}
	if value := root.Get(path...); value != nil && value.Kind != json5.Null {
		return value
	}
	return nil
}

func (d *Draft) isEmpty(path []string) bool {
	object := d.get(path)
	return object == nil || len(object.Members) == 0
}

// open adds a missing object. With a line for its closing bracket, each key gets one too.
func (d *Draft) open(path []string) {
	if d.get(path) == nil {
		d.set(path, "{\n"+strings.Repeat("  ", len(path))+"}")
	}
}

func (d *Draft) set(path []string, value string) {
	if d.err == nil {
		d.text, d.err = config.Set(d.text, path, value)
	}
}

// add appends to a list, which it creates if need be, unless the list has that text.
func (d *Draft) add(path []string, value string) {
	list := d.get(path)
	if list == nil {
		d.set(path, "["+value+"]")
	} else if !slices.ContainsFunc(list.Items, func(item *json5.Value) bool { return json5.Quote(item.Text) == value }) {
		d.set(under(path, strconv.Itoa(len(list.Items))), value)
	}
}

// Value returns the account's own value for a dotted key, as JSON, or "".
func (d *Draft) Value(key string) string {
	if value := d.get(d.key(key)); value != nil {
		return string(value.JSON())
	}
	return ""
}

// SetAll gives the account JSON5 values, by dotted key.
func (d *Draft) SetAll(values map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		d.set(d.key(key), values[key])
	}
}

var presetKey = []string{"tools", "exec", "preset"}

// HasPreset reports whether the config already chooses a preset.
func (d *Draft) HasPreset() bool { return d.get(presetKey) != nil }

// SetPreset chooses a policy preset.
func (d *Draft) SetPreset(name string) { d.set(presetKey, json5.Quote(name)) }

// Text is the file as it stands.
func (d *Draft) Text() []byte { return d.text }

// Load checks the draft, and returns its config and the account in it.
func (d *Draft) Load() (*config.Config, *config.Account, error) {
	if d.err != nil {
		return nil, nil, d.err
	}
	cfg, err := config.Parse(d.path, d.text, d.env)
	if err != nil {
		return nil, nil, err
	}
	account := cfg.Account(d.platform.Name, d.account)
	if account == nil || account.ID != d.account {
		return nil, nil, &config.Error{File: d.path, Key: strings.Join(d.own, "."),
			Err: fmt.Errorf("the account %q is disabled or absent; enable it, or name another with --account", d.account)}
	}
	return cfg, account, nil
}
