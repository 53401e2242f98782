// Package allowlist reads, merges and proposes allowlist entries. It stores nothing.
package allowlist

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/core/policy"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

// object is a JSON object whose members are taken out as they are understood.
type object map[string]json.RawMessage

func (o object) take(key string, into any) error {
	value, ok := o[key]
	delete(o, key)
	if !ok {
		return nil
	}
	err := json.Unmarshal(value, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: unexpected %s; compare with what `bot allowlist export` writes", key, wrong.Value)
	} else if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// reader collects a line for each part of a file that it leaves out.
type reader struct{ leftOut []string }

func (r *reader) leave(path, why string) { r.leftOut = append(r.leftOut, path+": "+mask.Secrets(why)) }

func (r *reader) leaveRest(path string, o object) {
	for _, key := range slices.Sorted(maps.Keys(o)) {
		r.leave(path+key, "not a setting here")
	}
}

// Read parses an exec-approvals.json, and says what it left out. The name is for errors.
func Read(name string, data []byte) (doc wire.Document, leftOut []string, err error) {
	data, err = config.ToJSON(name, data)
	if err != nil {
		return doc, nil, err
	}
	var r reader
	doc, err = r.document(data)
	if err != nil {
		return doc, nil, fmt.Errorf("%s: %w", name, err)
	}
	return doc, r.leftOut, nil
}

func (r *reader) document(data []byte) (doc wire.Document, err error) {
	var top, defaults object
	var agents map[approval.AgentID]object
	if json.Unmarshal(data, &top) != nil || top.take("version", &doc.Version) != nil || doc.Version != 1 {
		return doc, errors.New(`this is not an approvals document, which starts {"version": 1, …}`)
	}
	if err := errors.Join(top.take("defaults", &defaults), top.take("agents", &agents)); err != nil {
		return doc, err
	}
	r.leaveRest("", top)
	doc.Defaults, err = r.modes("defaults.", defaults)
	if err != nil {
		return doc, err
	}
	doc.Agents = map[approval.AgentID]wire.DocumentAgent{}
	for _, id := range slices.Sorted(maps.Keys(agents)) {
		path := "agents." + string(id) + "."
		var agent wire.DocumentAgent
		var entries []json.RawMessage
		if err := agents[id].take("allowlist", &entries); err != nil {
			return doc, fmt.Errorf("%s%w", path, err)
		}
		agent.Modes, err = r.modes(path, agents[id])
		if err != nil {
			return doc, err
		}
		for i, data := range entries {
			if entry, err := readEntry(data); err != nil {
				r.leave(fmt.Sprintf("%sallowlist[%d]", path, i), err.Error())
			} else {
				agent.Allowlist = append(agent.Allowlist, entry)
			}
		}
		doc.Agents[id] = agent
	}
	return doc, nil
}

func (r *reader) modes(path string, o object) (m exchange.Modes, err error) {
	err = errors.Join(o.take("security", &m.Security), o.take("ask", &m.Ask), o.take("askFallback", &m.AskFallback), o.take("autoAllowSkills", &m.AutoAllowSkills))
	if err != nil {
		return m, fmt.Errorf("%s%w", path, err)
	}
	r.leaveRest(path, o)
	return m, nil
}

// readEntry refuses an entry that would allow more here than where it was written.
func readEntry(data json.RawMessage) (entry wire.DocumentEntry, err error) {
	var o object
	if json.Unmarshal(data, &entry.Pattern) != nil && json.Unmarshal(data, &o) != nil {
		return entry, errors.New(`an entry looks like {"pattern": "/usr/bin/uptime"}`)
	}
	var source string
	if err := errors.Join(o.take("pattern", &entry.Pattern), o.take("argPattern", &entry.ArgPattern), o.take("source", &source)); err != nil {
		return entry, err
	}
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if key != "id" && key != "commandText" && !strings.HasPrefix(key, "last") {
			return entry, fmt.Errorf("%s has %q, which might limit it and is not known here", entry.Pattern, key)
		}
	}
	switch {
	case source == "allow-always" || strings.HasPrefix(entry.Pattern, "=") || strings.HasPrefix(entry.ArgPattern, "sha256:"):
		return entry, fmt.Errorf("%s was stored by OpenClaw's allow-always for one exact command; it will ask again here", entry.Pattern)
	case strings.Contains(entry.ArgPattern, "\x00"):
		return entry, fmt.Errorf("the argPattern of %s joins arguments with NUL; write it with spaces", entry.Pattern)
	}
	return entry, policy.ValidateGrant(approval.Grant{Scope: approval.Pattern, Pattern: entry.Pattern, ArgPattern: entry.ArgPattern})
}

// Merge adds the entries of in to base, and lays the modes that in sets over base's.
func Merge(base, in wire.Document) wire.Document {
	merged := wire.Document{Version: in.Version, Defaults: base.Defaults.Merge(in.Defaults), Agents: map[approval.AgentID]wire.DocumentAgent{}}
	maps.Copy(merged.Agents, base.Agents)
	for id, agent := range in.Agents {
		old := base.Agents[id]
		// The gateway stores a repeated entry once.
		merged.Agents[id] = wire.DocumentAgent{Modes: old.Merge(agent.Modes), Allowlist: slices.Concat(old.Allowlist, agent.Allowlist)}
	}
	return merged
}

// Change is the difference between two stored documents.
type Change struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// Modes has a line for each agent, or the defaults, whose modes changed.
	Modes []string `json:"modes,omitempty"`
}

// Compare says how after differs from before. Both must come from the gateway, which gives entries their ids.
func Compare(before, after wire.Document) Change {
	c := Change{Added: countMissing(after, before), Removed: countMissing(before, after)}
	note := func(name string, old, now exchange.Modes) {
		was, _ := json.Marshal(old) // modes always encode
		is, _ := json.Marshal(now)
		if string(was) != string(is) {
			c.Modes = append(c.Modes, fmt.Sprintf("%s: %s, was %s", name, is, was))
		}
	}
	note("defaults", before.Defaults, after.Defaults)
	for _, id := range slices.Sorted(maps.Keys(Merge(before, after).Agents)) {
		note("agents."+string(id), before.Agents[id].Modes, after.Agents[id].Modes)
	}
	return c
}

// countMissing counts the entries of doc that other lacks.
func countMissing(doc, other wire.Document) (n int) {
	for id, agent := range doc.Agents {
		known := map[approval.GrantID]bool{}
		for _, entry := range other.Agents[id].Allowlist {
			known[entry.ID] = true
		}
		for _, entry := range agent.Allowlist {
			if !known[entry.ID] {
				n++
			}
		}
	}
	return n
}
