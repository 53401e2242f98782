package adaptertest

import (
	"errors"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"approvalbot/core/chat"
)

// keyLister is a chat.Config that notes the keys which an adapter would decode.
type keyLister struct {
	chat.Config
	keys []string
}

func (l *keyLister) Decode(into any) error {
	l.list("", reflect.TypeOf(into).Elem())
	return errors.ErrUnsupported
}

func (l *keyLister) list(prefix string, t reflect.Type) {
	for field := range t.Fields() {
		switch key := prefix + field.Tag.Get("json"); {
		case field.Anonymous:
			l.list(prefix, field.Type)
		case field.Type.Kind() == reflect.Struct && field.Type != reflect.TypeFor[chat.SecretFile]():
			l.list(key+".", field.Type)
		default:
			l.keys = append(l.keys, key)
		}
	}
}

func manualListsKeys(t *testing.T, r *Rig) {
	read := func(name string) string {
		page, err := os.ReadFile("../../docs/" + name + ".md")
		if err != nil {
			t.Fatal(err)
		}
		return string(page)
	}
	var config keyLister
	if _, err := r.platform.New(chat.Setup{Config: &config}); !errors.Is(err, errors.ErrUnsupported) {
		t.Fatalf("New = %v, want the config's error", err)
	}
	_, section, _ := strings.Cut(read("channels/"+string(r.platform.Name)), "\n## Keys\n")
	section, _, _ = strings.Cut(section, "\n## ")
	_, common, _ := strings.Cut(read("routing"), "\n| Under `channels.<name>` |")
	common, _, _ = strings.Cut(common, "\n\n")
	for _, key := range config.keys {
		if !strings.Contains(section+common, "`"+key+"`") {
			t.Errorf("the page lacks %s", key)
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `([^|]+)` \\|").FindAllStringSubmatch(section, -1) {
		for key := range strings.SplitSeq(row[1], "`, `") {
			if !slices.Contains(config.keys, key) {
				t.Errorf("the page lists %s, which does not load", key)
			}
		}
	}
}
