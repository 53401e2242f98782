package convert

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"approvalbot/core/config"
	"approvalbot/core/config/json5"
)

// maxDropped bounds the work, since the config is loaded again after each.
const maxDropped = 2000

// load loads the config as it stands. With an error it returns the place at fault, if there is one.
func (c *converter) load() (*config.Config, *place, error) {
	p := c.print()
	cfg, err := config.Parse("config", p.text, config.Env{
		Platforms: c.Platforms,
		Getenv:    func(name string) string { return cmp.Or(c.Getenv(name), "a-stand-in-for-an-unset-variable") },
	})
	if fault, ok := errors.AsType[*config.Error](err); ok {
		return nil, p.places[fault.Line], &config.Error{File: c.Source, Key: fault.Key, Err: fault.Err}
	}
	return cfg, nil, err
}

// fit removes each setting that the loader refuses, if removing it cannot allow more. Any other
// fault is an error. An account that cannot be checked stays off until restore is called.
func (c *converter) fit() (restore func(), err error) {
	var unchecked []*json5.Value
	for range maxDropped {
		_, at, err := c.load()
		if err == nil {
			return func() {
				for _, account := range unchecked {
					take(account, "enabled")
				}
			}, nil
		}
		fault, ok := errors.AsType[*config.Error](err)
		if !ok || at == nil {
			return nil, err
		}
		problem, account := fault.Err.Error(), at.account()
		switch removable := at.removable(); {
		case strings.HasPrefix(problem, "unknown key"):
			c.drop(at, notASetting)
		case strings.HasPrefix(problem, "unknown channel"):
			c.drop(cmp.Or(removable, at), "not a channel here")
		case removable != nil:
			c.drop(removable, problem)
		case account == nil || account.value.Kind != json5.Object || isOff(account.value):
			return nil, fmt.Errorf("%w; correct it there and import again", err)
		case c.isUnset(at.value):
			unchecked = append(unchecked, account.value)
			turnOff(account.value)
		default:
			turnOff(account.value)
			c.comments[account.value.Get("enabled")] = "Turned off by the import. " + fault.Key + ": " + problem
			c.leave(account.path, "turned off until you correct "+fault.Key+": "+problem)
		}
	}
	return nil, fmt.Errorf("%s has more than %d settings that do not carry over; import a copy without them", c.Source, maxDropped)
}

// drop also removes the objects that it leaves empty, except where being there says something.
func (c *converter) drop(at *place, why string) {
	c.leave(at.path, why)
	remove(at.parent.value, at.value)
	for at = at.parent; at.parent != nil && at.value.Kind == json5.Object && len(at.value.Members) == 0; at = at.parent {
		if at.account() != nil || at.parent.key == "safeBinProfiles" {
			return
		}
		remove(at.parent.value, at.value)
	}
}

func isOff(account *json5.Value) bool {
	enabled := account.Get("enabled")
	return enabled != nil && enabled.Text == "false"
}

func turnOff(account *json5.Value) {
	set(account, "enabled", &json5.Value{Kind: json5.Bool, Text: "false"})
}

// isUnset reports whether v refers to a variable that has no value to check.
func (c *converter) isUnset(v *json5.Value) bool {
	source, name, _ := config.Reference(v)
	return source == "env" && c.Getenv(name) == ""
}

// account returns the chat account, or else the channel, that p is a part of.
func (p *place) account() *place {
	for ; p.parent != nil; p = p.parent {
		if above := p.parent; above.path == "channels" || (above.key == "accounts" && above.parent.parent != nil && above.parent.parent.path == "channels") {
			return p
		}
	}
	return nil
}

// removable returns the setting that holds p and whose removal cannot allow more, or nil.
func (p *place) removable() *place {
	for ; p.parent != nil; p = p.parent {
		listed := p.parent.value.Kind == json5.Array
		if p.path == "gateway.auth.token" || (listed && strings.HasPrefix(p.path, "commands.")) ||
			(listed && slices.Contains([]string{"targets", "safeBins", "safeBinTrustedDirs"}, p.parent.key)) {
			return p
		}
	}
	return nil
}
