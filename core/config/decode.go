package config

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config/json5"
	"approvalbot/core/policy/setting"
)

// Decode implements chat.Config. What the file leaves out keeps its value.
func (n node) Decode(into any) error { return n.decode(reflect.ValueOf(into).Elem()) }

func (n node) decode(into reflect.Value) error {
	if n.absent() {
		return nil
	}
	if into.Kind() == reflect.Pointer {
		if into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		return n.decode(into.Elem())
	}
	scalar := n.value.Kind != json5.Array && n.value.Kind != json5.Object
	switch target := into.Addr().Interface().(type) {
	case *node:
		*target = n
		return nil
	case *chat.Secret:
		return n.secret(target)
	case *chat.SecretFile:
		return n.secretFile(&target.Secret)
	case *approval.AgentID:
		return n.agent(target)
	case encoding.TextUnmarshaler:
		if scalar {
			return n.text(target)
		}
		if into.Kind() != reflect.Struct || len(fields(into.Type())) == 0 {
			return n.mismatch(json5.String)
		}
	case json.Unmarshaler:
		if into.Kind() != reflect.String {
			return n.wrap(json.Unmarshal(n.value.JSON(), target))
		}
	}
	switch into.Kind() {
	case reflect.Struct:
		return n.object(into)
	case reflect.Map:
		return n.mapping(into)
	case reflect.Slice:
		return n.list(into)
	default:
		return n.scalar(into)
	}
}

func (n node) wrap(err error) error {
	if err == nil {
		return nil
	}
	return n.errorf("%v", err)
}

func (n node) mismatch(want json5.Kind) error {
	if want == json5.Array {
		return n.errorf("expected a list, found %s; put it in [ ]", n.value.Kind)
	}
	return n.errorf("expected %s, found %s", want, n.value.Kind)
}

func (n node) text(target encoding.TextUnmarshaler) error {
	switch target.(type) {
	case *approval.Duration:
		if n.value.Kind == json5.Number && n.value.Text != "0" {
			return n.errorf(`a length of time needs a unit; write it like "90s", "30m", "8h" or "7d"`)
		}
	case *regexp.Regexp, *setting.Regexp:
		if strings.Contains(n.value.Text, "\b") {
			return n.errorf(`\b in a string is a backspace; write \\b for the edge of a word`)
		}
		// An anchor beside the slash shows that it is no part of a path.
		if text := strings.TrimSuffix(n.value.Text, "i"); strings.HasPrefix(text, "/^") ||
			strings.HasPrefix(text, "/") && strings.HasSuffix(text, "$/") && !strings.HasSuffix(text, `\$/`) {
			return n.errorf("this can never match; write the expression without slashes around it")
		}
	}
	return n.wrap(target.UnmarshalText([]byte(n.value.Text)))
}

// agent is strict because a limit on an agent that no request names would silently never apply.
func (n node) agent(into *approval.AgentID) error {
	var id string
	if err := n.Decode(&id); err != nil {
		return err
	}
	if strings.Contains(id, ",") {
		return n.errorf("an id names one agent; give each an entry of its own")
	}
	*into = approval.AgentID(strings.TrimSpace(id))
	return nil
}

func (n node) scalar(into reflect.Value) error {
	kind, text := n.value.Kind, n.value.Text
	switch into.Kind() {
	case reflect.String:
		if kind != json5.String && kind != json5.Number {
			return n.mismatch(json5.String)
		}
		into.SetString(text)
	case reflect.Bool:
		if text != "true" && text != "false" {
			return n.mismatch(json5.Bool)
		}
		into.SetBool(text == "true")
	default:
		number, err := strconv.ParseInt(text, 10, into.Type().Bits())
		if err != nil {
			return n.errorf("expected a whole number, in digits alone and not too large")
		}
		into.SetInt(number)
	}
	return nil
}

func (n node) list(into reflect.Value) error {
	if n.value.Kind != json5.Array {
		return n.mismatch(json5.Array)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(n.value.Items), len(n.value.Items)))
	for i := range n.value.Items {
		item := n.item(i)
		if item.absent() {
			return item.errorf("a list cannot hold null")
		}
		if err := item.decode(into.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// each visits the members of an object in the order written.
func (n node) each(visit func(key string, value node) error) error {
	if n.absent() {
		return nil
	}
	if n.value.Kind != json5.Object {
		return n.mismatch(json5.Object)
	}
	for i, m := range n.value.Members {
		if err := visit(m.Key, n.member(&n.value.Members[i])); err != nil {
			return err
		}
	}
	return nil
}

func (n node) mapping(into reflect.Value) error {
	into.Set(reflect.MakeMap(into.Type()))
	return n.each(func(key string, value node) error {
		element := reflect.New(into.Type().Elem()).Elem()
		if err := value.decode(element); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), element)
		return nil
	})
}

func (n node) object(into reflect.Value) error {
	known := fields(into.Type())
	return n.each(func(key string, value node) error {
		field, ok := known[key]
		if ok {
			return value.decode(into.FieldByIndex(field.Index))
		}
		names := slices.Collect(maps.Keys(known))
		if n.value == n.account {
			names = append(names, channelKeyNames...)
		}
		return unknown(value, "key", key, names)
	})
}

// fields maps the json tags of a struct, and of those embedded in it, to their fields.
func fields(t reflect.Type) map[string]reflect.StructField {
	byKey := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			byKey[key] = field
		}
	}
	return byKey
}

// walk visits n and everything below it, parents first.
func (n node) walk(visit func(node) error) error {
	if err := visit(n); err != nil {
		return err
	}
	for i := range n.value.Items {
		if err := n.item(i).walk(visit); err != nil {
			return err
		}
	}
	for i := range n.value.Members {
		if err := n.member(&n.value.Members[i]).walk(visit); err != nil {
			return err
		}
	}
	return nil
}

func refuseRepeats(n node) error {
	first := make(map[string]int, len(n.value.Members))
	for i, m := range n.value.Members {
		if offset, repeated := first[m.Key]; repeated {
			return n.member(&n.value.Members[i]).errorf("repeated key; %q is already set on line %d", m.Key, n.src.line(offset))
		}
		first[m.Key] = m.Start
	}
	return nil
}
