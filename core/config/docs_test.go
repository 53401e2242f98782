package config

import (
	"cmp"
	"encoding"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"approvalbot/adapters/slack"
	"approvalbot/adapters/telegram"
	"approvalbot/core/chat"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// leaves lists the keys under a type as the reference writes them.
func leaves(prefix string, t reflect.Type) (keys []string) {
	switch {
	case t.Kind() == reflect.Pointer:
		return leaves(prefix, t.Elem())
	case t == reflect.TypeFor[Forwarding]() || t == reflect.TypeFor[Tools]():
		prefix = "" // listed once, for all the places where they go
	case t.Kind() == reflect.Slice && len(leaves("", t.Elem())) > 1:
		return leaves(prefix+"[]", t.Elem())
	case t.Kind() == reflect.Map && len(leaves("", t.Elem())) > 1:
		return leaves(prefix+".<name>", t.Elem())
	}
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[node]() || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return []string{prefix}
	}
	for key, field := range fields(t) {
		if t != reflect.TypeFor[document]() && t != reflect.TypeFor[channelKeys]() {
			key = prefix + "." + key
		}
		keys = append(keys, leaves(key, field.Type)...)
	}
	return keys
}

func TestTheReferenceListsExactlyTheKeysThatLoad(t *testing.T) {
	keys := append(leaves("", reflect.TypeFor[document]()), leaves("", reflect.TypeFor[channelKeys]())...)
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(read(t, "docs/config.md"), -1) {
		listed = append(listed, row[1])
		if !slices.Contains(keys, row[1]) {
			t.Errorf("docs/config.md lists %s, which does not load", row[1])
		}
	}
	for _, key := range keys {
		if !slices.Contains(listed, key) {
			t.Errorf("docs/config.md lacks %s", key)
		}
	}
}

func TestTheReferenceGivesTheDefaultsThatApply(t *testing.T) {
	inForce := func(text []byte) string {
		cfg, err := Parse("", text, Env{})
		if err != nil {
			t.Fatal(err)
		}
		values, err := json.Marshal([]any{cfg.Gateway, cfg.Limits, cfg.Approvals, cfg.Tools.Exec.Modes().Effective()})
		if err != nil {
			t.Fatal(err)
		}
		return string(values)
	}
	reference := read(t, "docs/config.md")
	for key, listedAs := range map[string]string{
		"gateway.listen": "", "limits.maxPendingPerAgent": "", "approvals.timeout": "", "approvals.repeatDenialFor": "",
		"approvals.exec.enabled": ".enabled", "approvals.exec.mode": ".mode", "tools.exec.security": ".exec.security", "tools.exec.ask": ".exec.ask",
		"tools.exec.askFallback": ".exec.askFallback", "tools.exec.autoAllowSkills": ".exec.autoAllowSkills",
	} {
		_, rest, _ := strings.Cut(reference, "\n| `"+cmp.Or(listedAs, key)+"` | `")
		value, _, _ := strings.Cut(rest, "`")
		if text, err := Set(nil, strings.Split(key, "."), value); err != nil || inForce(text) != inForce(nil) {
			t.Errorf("the default of %s is not %s: %v", key, value, err)
		}
	}
}

func TestTheExamplesLoad(t *testing.T) {
	example := read(t, "configs/config.example.json5")
	if cfg, err := Parse("example", []byte(example), Env{Platforms: []*chat.Platform{telegram.Platform, slack.Platform}, Getenv: func(string) string { return "" }}); err != nil {
		t.Errorf("with no variables set: %v", err)
	} else if len(cfg.Warnings) > 0 {
		t.Errorf("as it stands: %q", cfg.Warnings)
	}

	switchedOn := regexp.MustCompile(`(?m)^ *// (.*,)$`).ReplaceAllString(strings.ReplaceAll(example, "enabled: false", "enabled: true"), "$1")
	texts := []string{switchedOn}
	for _, block := range regexp.MustCompile("(?s)```json5\n(.*?)```").FindAllStringSubmatch(read(t, "docs/config.md")+read(t, "docs/routing.md"), -1) {
		texts = append(texts, block[1])
	}
	env := Env{Platforms: []*chat.Platform{telegram.Platform, slack.Platform}, Getenv: func(name string) string {
		switch name {
		case "SLACK_BOT_TOKEN":
			return "xoxb-1"
		case "SLACK_APP_TOKEN":
			return "xapp-1"
		}
		return "123456789:" + name
	}}
	for _, text := range texts {
		if cfg, err := Parse("example", []byte(text), env); err != nil || len(cfg.Accounts)+len(cfg.Approvals.Rules) == 0 {
			t.Errorf("%v in:\n%s", err, text)
		}
	}
}
