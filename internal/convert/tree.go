package convert

import (
	"slices"

	"approvalbot/core/config/json5"
)

func object() *json5.Value { return &json5.Value{Kind: json5.Object} }

func text(s string) *json5.Value { return &json5.Value{Kind: json5.String, Text: s} }

func list(items ...*json5.Value) *json5.Value { return &json5.Value{Kind: json5.Array, Items: items} }

// members and items take what may be absent or of another kind. Their results outlast an edit of v.
func members(v *json5.Value) []json5.Member {
	if v == nil {
		return nil
	}
	return slices.Clone(v.Members)
}

func items(v *json5.Value) []*json5.Value {
	if v == nil {
		return nil
	}
	return slices.Clone(v.Items)
}

func set(v *json5.Value, key string, value *json5.Value) {
	if m := v.Member(key); m != nil {
		m.Value = value
	} else {
		v.Members = append(v.Members, json5.Member{Key: key, Value: value})
	}
}

// take removes a member and returns its value, or nil.
func take(v *json5.Value, key string) *json5.Value {
	value := v.Get(key)
	if value != nil {
		remove(v, value)
	}
	return value
}

func remove(parent, child *json5.Value) {
	parent.Members = slices.DeleteFunc(parent.Members, func(m json5.Member) bool { return m.Value == child })
	parent.Items = slices.DeleteFunc(parent.Items, func(item *json5.Value) bool { return item == child })
}

// ensure follows keys down from v, making the objects that are missing.
func ensure(v *json5.Value, keys ...string) *json5.Value {
	for _, key := range keys {
		if next := v.Get(key); next == nil || next.Kind == json5.Null {
			set(v, key, object())
		}
		v = v.Get(key)
	}
	return v
}
