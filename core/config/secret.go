package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"approvalbot/core/chat"
	"approvalbot/core/config/json5"
)

// fileKeySuffix ends the keys, such as tokenFile, whose value is the path of a secret.
const fileKeySuffix = "File"

// secretRef is the long way to write "env:NAME" or "file:PATH".
type secretRef struct {
	Source string `json:"source"`
	// Provider is accepted so that an OpenClaw reference loads. It selects nothing.
	Provider string `json:"provider"`
	ID       string `json:"id"`
}

// Reference returns where a value says that a secret is kept: "env" or "file", and a name.
func Reference(v *json5.Value) (source, id string, ok bool) {
	source, id, ok = strings.Cut(v.Text, ":")
	if s, i := v.Get("source"), v.Get("id"); s != nil && i != nil {
		source, id, ok = s.Text, i.Text, true
	}
	return source, strings.TrimSpace(id), ok && (source == "env" || source == "file")
}

// noteReferences records the variables and files that hold secrets, even a disabled account's, to keep them from commands.
// It keeps to the keys that can hold one, since a pattern elsewhere may well start with "file:".
func noteReferences(root node) error {
	for _, key := range []string{"gateway", "store", "channels"} {
		if n := root.child(key); !n.absent() {
			_ = n.walk(noteReference) // it never fails
		}
	}
	return nil
}

func noteReference(n node) error {
	switch source, id, ok := Reference(n.value); {
	case ok && source == "env":
		n.cfg.SecretEnv = appendNew(n.cfg.SecretEnv, id)
	case ok:
		n.cfg.SecretFiles = appendNew(n.cfg.SecretFiles, n.file(id))
	case strings.HasSuffix(n.key, fileKeySuffix) && n.value.Kind == json5.String && n.value.Text != "":
		n.cfg.SecretFiles = appendNew(n.cfg.SecretFiles, n.file(n.value.Text))
	}
	return nil
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (n node) secret(into *chat.Secret) error {
	source, id, indirect := Reference(n.value)
	switch n.value.Kind {
	case json5.String, json5.Number:
	case json5.Object:
		if !indirect {
			return n.errorf(`write a secret as text, as "env:NAME" or "file:PATH", or as {source, id} with a source of "env" or "file"`)
		}
		if err := n.Decode(new(secretRef)); err != nil {
			return err
		}
	default:
		return n.mismatch(json5.String)
	}
	value := n.value.Text
	switch {
	case !indirect:
		if strings.HasPrefix(value, "${") && strings.HasSuffix(value, "}") {
			return n.errorf(`${…} is not expanded; write "env:NAME"`)
		}
		n.cfg.HoldsSecret = n.cfg.HoldsSecret || value != ""
	case n.env.PolicyOnly && (!n.env.WithStore || into != &n.cfg.Store.URL):
		return nil
	case source == "env":
		value = strings.TrimSpace(n.env.Getenv(id))
		if value == "" {
			if !json5.IsBareKey(id) {
				return n.errorf("what follows env: must be the name of a variable, not its value")
			}
			return n.errorf("the environment variable %s is not set; export it before starting", id)
		}
	default:
		return n.readSecret(into, n.file(id))
	}
	n.keep(into, value)
	return nil
}

func (n node) secretFile(into *chat.Secret) error {
	var path string
	if err := n.Decode(&path); err != nil || path == "" {
		return err
	}
	if strings.HasPrefix(strings.TrimSpace(path), "{") || strings.Contains(path, "\n") { // a pasted key, which no error may repeat
		return n.errorf("must be a path, and not the file's content")
	}
	return n.readSecret(into, n.file(path))
}

func (n node) readSecret(into *chat.Secret, path string) error {
	data, err := ReadFile(path)
	if err != nil {
		return n.errorf("cannot read %s: %v", path, err)
	}
	value, err := SecretText(data)
	if err != nil {
		return n.errorf("the file %s %v", path, err)
	}
	n.keep(into, value)
	return nil
}

// SecretText returns the secret in a file's content. Its error reads on from the file's name.
func SecretText(data []byte) (string, error) {
	value, err := toText(data)
	value = strings.TrimSpace(value)
	switch {
	case err != nil:
		return "", errors.New("is not text")
	case value == "":
		return "", errors.New("is empty")
	case strings.ContainsAny(value, "\r\n") && !strings.HasPrefix(value, "{"): // a service account's key is JSON
		return "", errors.New("must hold the secret alone, on one line")
	}
	return value, nil
}

// keep stores a resolved secret, and lists it for masking.
func (n node) keep(into *chat.Secret, value string) {
	*into = chat.Secret(value)
	if value != "" {
		n.resolved = append(n.resolved, value)
		n.cfg.Secrets = appendNew(n.cfg.Secrets, *into)
	}
}

// file makes a path in the config absolute.
func (l *loader) file(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(l.dir, path)
}

// ReadFile reads a small file. Its error leaves out the path.
func ReadFile(path string) ([]byte, error) {
	var data []byte
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, json5.MaxSize+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if len(data) > json5.MaxSize {
		return nil, json5.ErrTooLarge
	}
	return data, err
}

func toText(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(text), err
}
