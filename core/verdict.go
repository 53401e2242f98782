package core

import (
	"cmp"
	"log/slog"
	"maps"
	"path"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/core/policy"
	"approvalbot/core/policy/exchange"
)

// judge gives policy's masked verdict on a query of owner's, with the stored grants and modes as they are now.
func (r *Router) judge(set *settings, owner approval.Person, s *approval.Subject, query policy.Query) (exchange.Verdict, error) {
	rules, err := set.rules.For(s.Agent)
	if err != nil {
		return exchange.Verdict{}, err
	}
	query.Stored = r.stored.Modes(s.Agent)
	query.Asker = policy.Asker{Owner: owner, Session: s.Session, Now: time.Now(), Grants: &r.stored.index}
	return set.maskedVerdict(rules.Judge(query)), nil
}

// directQuery describes a request that came with no facts, so that policy goes by what it says.
func directQuery(s *approval.Subject) policy.Query {
	query := policy.Query{Direct: true, Title: s.Title, Project: s.Project}
	if s.Kind == approval.Exec {
		query.Command = &exchange.Command{Text: s.Command, Cwd: path.Join("/", s.Cwd), Launcher: exchange.ByAgent}
	} else {
		query.Call = &exchange.ToolCall{Name: cmp.Or(s.Tool, s.PluginID, s.Title), Cwd: s.Cwd}
	}
	return query
}

// subjectDigest is equal for two requests only if they ask the very same thing.
func subjectDigest(s approval.Subject, binding string) string {
	parts := []string{string(s.Kind), string(s.Agent), string(s.Session), s.Host, s.Command, s.Cwd, s.Title, s.Description, s.Tool, s.Detail, binding}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		parts = append(parts, name, s.Env[name])
	}
	return digest(parts...)
}

// actionDigest covers all that a plugin request says will be done, in whichever session it is asked.
func actionDigest(s approval.Subject) string {
	s.Agent, s.Session = "", ""
	return digest(subjectDigest(s, ""), s.PluginID, s.Project)
}

// StandIn returns a plain request of owner's, under the rules in force. A session, a question
// or a grant is seen and answered by whoever could see and answer that request.
// A rule that wants other people to allow the owner's requests gives them no say in the rest of the owner's work.
func (r *Router) StandIn(owner approval.Person, s approval.Subject) *approval.Record {
	set := r.settings.Load()
	s.Kind, s.Agent = cmp.Or(s.Kind, approval.Exec), cmp.Or(s.Agent, approval.DefaultAgent)
	record := &approval.Record{Subject: s, Owner: owner, RequestedBy: cmp.Or(owner, personAt(set.Config, s.Origin)), CreatedAt: time.Now()}
	rules, err := set.rules.For(s.Agent)
	if err != nil {
		// No request of this agent can be judged, so its approvers are nobody.
		record.Terms = &approval.Terms{Demands: []approval.Demand{{Quorum: 1}}}
		return record
	}
	record.Terms = route.Terms(set.Config, rules.TeamRules(s.Kind, cmp.Or(s.Project, s.Cwd)), record)
	if record.Terms.Named() && record.Terms.Strict() && set.Asks(owner) {
		record.Terms = &approval.Terms{Demands: []approval.Demand{{People: []approval.Person{owner}, Quorum: 1}}}
	}
	return record
}

// Rehearse returns, with its terms, the record that a direct request would get under a config. It needs no gateway.
func Rehearse(cfg *config.Config, stateDir string, s approval.Subject, requester approval.Person) (*approval.Record, error) {
	book, err := NewRulebook(cfg, stateDir, slog.Default())
	if err != nil {
		return nil, err
	}
	rules, err := book.For(s.Agent)
	if err != nil {
		return nil, err
	}
	record := &approval.Record{Subject: s, RequestedBy: cmp.Or(requester, personAt(cfg, s.Origin)), CreatedAt: time.Now().UTC()}
	s.PluginID = cmp.Or(s.Title, string(s.Kind)) // policy wants a name for a call that has no tool
	v := rules.Judge(directQuery(&s))
	record.Terms = route.Terms(cfg, v.Rules, record, v.Elsewhere...)
	return record, nil
}

// personAt returns the person whose direct chat an origin is, if it is anybody's.
func personAt(cfg *config.Config, origin *approval.Origin) approval.Person {
	if origin == nil {
		return ""
	}
	place, err := route.Resolve(cfg, *origin)
	if err != nil || !place.Address.Direct() {
		return ""
	}
	return cfg.People[config.Identity{Channel: place.Account.Channel, User: place.Address.User}]
}
