package convert

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"approvalbot/core/chat"
	"approvalbot/core/config/json5"
	"approvalbot/core/policy/exchange"
)

const notASetting = "not a setting here"

// translate rewrites what the two programs say in different words.
func (c *converter) translate() error {
	c.keep("", c.root, "gateway", "commands", "channels", "approvals", "tools", "agents", "skills")
	c.keep("gateway.", c.root.Get("gateway"), "auth")
	if dirs := take(c.root.Get("skills", "load"), "extraDirs"); dirs != nil {
		set(c.root.Get("skills"), "dirs", dirs)
	}
	c.rewriteValues("", "", c.root)

	agents := c.root.Get("agents")
	for _, m := range members(take(agents, "entries")) {
		agent := object()
		set(agent, "id", text(m.Key))
		set(agents, "list", list(append(items(agents.Get("list")), merge(agent, m.Value))...))
	}
	for i, agent := range items(agents.Get("list")) {
		if id := agent.Get("id"); id != nil && id.Kind == json5.String {
			id.Text = agentID(id.Text)
		}
		if err := c.translateTools(fmt.Sprintf("agents.list[%d].tools", i), agent.Get("tools"), c.root.Get("tools")); err != nil {
			return err
		}
	}
	for _, p := range c.Platforms {
		if channel := c.root.Get("channels", string(p.Name)); channel != nil && channel.Kind == json5.Object {
			c.translateChannel(p, channel)
		}
	}
	take(c.root.Get("commands", "allowFrom"), "*")
	return c.translateTools("tools", c.root.Get("tools"), nil)
}

// keep leaves out the other members of v, even one that we have a key of the same name for.
func (c *converter) keep(path string, v *json5.Value, keys ...string) {
	if v == nil {
		return
	}
	v.Members = slices.DeleteFunc(v.Members, func(m json5.Member) bool {
		if !slices.Contains(keys, m.Key) {
			c.leave(path+m.Key, notASetting)
		}
		return !slices.Contains(keys, m.Key)
	})
}

var (
	variable  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[A-Z_][A-Z0-9_]*\}`) })
	secretKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(token|secret|password|key|serviceAccount)$`) })
	notInID   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^a-z0-9_-]+`) })
)

// agentID returns the id under which OpenClaw runs an agent, and so names it in requests and in its approvals document.
func agentID(written string) string {
	id := strings.ToLower(strings.TrimSpace(written))
	if !notInID().MatchString(id) {
		return id
	}
	return strings.Trim(notInID().ReplaceAllString(id, "-"), "-")
}

// rewriteValues turns ${NAME} into a reference or its value, and anchors paths, since the config moves.
func (c *converter) rewriteValues(path, key string, v *json5.Value) {
	for _, m := range v.Members {
		c.rewriteValues(strings.TrimPrefix(path+"."+m.Key, "."), m.Key, m.Value)
	}
	for _, item := range v.Items {
		c.rewriteValues(path, key, item)
	}
	if v.Kind != json5.String || v.Text == "" {
		return
	}
	secret, whole := secretKey().MatchString(key), v.Text
	v.Text = variable().ReplaceAllStringFunc(whole, func(reference string) string {
		name := strings.Trim(reference, "${}")
		if secret && reference == whole {
			return "env:" + name
		} else if value := c.Getenv(name); value != "" && !secret {
			c.differs("%s: %s is not expanded here, so its present value stands in for it.", path, reference)
			return value
		}
		c.differs("%s: %s is not expanded here; write its value.", path, reference)
		return reference
	})
	if (strings.HasSuffix(key, "File") || path == "skills.dirs") && !strings.HasPrefix(v.Text, "~/") {
		v.Text = absolute(filepath.Dir(c.Source), v.Text)
	}
}

func (c *converter) translateTools(path string, tools, global *json5.Value) error {
	if mode := take(tools.Get("exec"), "mode"); mode != nil {
		modes, known := map[string]exchange.Modes{
			"deny":      {Security: exchange.SecurityDeny, Ask: exchange.AskOff},
			"allowlist": {Security: exchange.SecurityAllowlist, Ask: exchange.AskOff},
			"ask":       {Security: exchange.SecurityAllowlist, Ask: exchange.AskOnMiss},
			"auto":      {Security: exchange.SecurityAllowlist, Ask: exchange.AskOnMiss},
			"full":      {Security: exchange.SecurityFull, Ask: exchange.AskOff},
		}[mode.Text]
		if !known {
			return fmt.Errorf("%s: %s.exec.mode is not deny, allowlist, ask, auto or full; correct it there", c.Source, path)
		}
		if tools.Get("exec", "security") != nil || tools.Get("exec", "ask") != nil {
			return fmt.Errorf("%s: %s.exec has both a mode and security or ask; keep one", c.Source, path)
		}
		setModes(tools.Get("exec"), modes)
		if mode.Text == "auto" {
			c.differs(`%s.exec.mode: no model reviews commands here, so "auto" asks a person.`, path)
		}
	}
	withheld := slices.ContainsFunc(slices.Concat(items(tools.Get("deny")), items(global.Get("deny"))), func(tool *json5.Value) bool {
		return slices.Contains([]string{"exec", "bash", "group:runtime", "*"}, strings.ToLower(tool.Text))
	})
	if withheld && tools != nil {
		setModes(ensure(tools, "exec"), exchange.Modes{Security: exchange.SecurityDeny})
		c.differs(`%s: the exec tool is denied, which became exec.security: "deny".`, path)
	}
	return nil
}

func (c *converter) translateChannel(p *chat.Platform, channel *json5.Value) {
	// OpenClaw reads these variables unasked, for a channel's default account.
	implied := map[string][][2]string{
		"telegram": {{"botToken", "TELEGRAM_BOT_TOKEN"}},
		"discord":  {{"token", "DISCORD_BOT_TOKEN"}},
		"slack":    {{"botToken", "SLACK_BOT_TOKEN"}, {"appToken", "SLACK_APP_TOKEN"}},
	}[string(p.Name)]
	if len(implied) > 0 && channel.Get(implied[0][0]) == nil && channel.Get("tokenFile") == nil && channel.Get("accounts") == nil {
		for _, secret := range implied {
			if channel.Get(secret[0]) == nil {
				set(channel, secret[0], text("env:"+secret[1]))
			}
		}
	}
	c.dropStrangers("channels."+string(p.Name), p, channel)

	// The list for every channel replaces a channel's own allowFrom, so it cannot just be left out.
	commanders := c.root.Get("commands", "allowFrom")
	if everywhere := commanders.Get("*"); everywhere != nil && commanders.Get(string(p.Name)) == nil {
		own := list()
		for _, id := range everywhere.Items {
			if _, err := p.ParseUser(id.Text); err == nil {
				own.Items = append(own.Items, text(id.Text))
			}
		}
		set(commanders, string(p.Name), own)
	}
}

// dropStrangers leaves out the people whom a channel names by anything but their ids.
func (c *converter) dropStrangers(path string, p *chat.Platform, v *json5.Value) {
	for _, m := range v.Members {
		if m.Key != "allowFrom" && m.Key != "approvers" {
			c.dropStrangers(path+"."+m.Key, p, m.Value)
			continue
		}
		var kept []*json5.Value
		var problems []error
		for _, id := range m.Value.Items {
			if _, err := p.ParseUser(strings.TrimSpace(id.Text)); err == nil || id.Text == "*" {
				kept = append(kept, id)
			} else {
				problems = append(problems, err)
			}
		}
		// With no approvers left, others would take their place. The channel is turned off instead.
		if m.Key == "approvers" && len(kept) == 0 {
			continue
		}
		m.Value.Items = kept
		for _, problem := range problems {
			c.leave(path+"."+m.Key, problem.Error())
		}
	}
}
