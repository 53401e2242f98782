package core

import (
	"context"
	"maps"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// members holds, by name, the people who were invited or removed.
const members store.Bucket[config.Member] = "members"

// WithMembers returns a config as a gateway on the store would have it, with invited people added and removed ones taken out.
func WithMembers(ctx context.Context, reader store.Reader, cfg *config.Config) (*config.Config, error) {
	stored, err := members.Values(ctx, reader)
	return cfg.WithMembers(stored), err
}

func putMember(ctx context.Context, tx *store.Tx, change audit.Type, member config.Member, by approval.Actor) error {
	if err := members.Put(ctx, tx, string(member.Name), member); err != nil {
		return err
	}
	tx.Seal()
	return tx.Log(ctx, audit.Event{Type: change, By: &by, Owner: member.Name, After: audit.Snapshot(member)}, nil)
}

// checkNotRemoved refuses a person who has been removed and not invited since.
func checkNotRemoved(ctx context.Context, tx *store.Tx, person approval.Person) error {
	member, err := members.Get(ctx, tx.Reader, string(person))
	if member != nil && member.Removed {
		return fault.New(fault.Conflict, "%q has been removed; `bot invite` brings a person back", person)
	}
	return err
}

// People lists everybody whom the config names, who was invited or removed, or who holds a token.
func (a Admin) People(ctx context.Context) ([]wire.Person, error) {
	stored, err := members.Values(ctx, a.Store.Reader)
	if err != nil {
		return nil, err
	}
	tokens, err := a.Tokens(ctx)
	if err != nil {
		return nil, err
	}
	open, err := invitations.Values(ctx, a.Store.Reader)
	if err != nil {
		return nil, err
	}
	cfg, byName := a.Config.WithMembers(stored), map[approval.Person]wire.Person{}
	for name := range cfg.Persons {
		byName[name] = wire.Person{}
	}
	for _, member := range stored {
		byName[member.Name] = wire.Person{Removed: member.Removed}
	}
	for _, token := range tokens {
		if person := byName[token.Person]; token.Person != "" {
			person.Tokens++
			byName[token.Person] = person
		}
	}
	people := []wire.Person{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		person := byName[name]
		person.Name = name
		person.Invited = slices.ContainsFunc(open, func(i invitation) bool { return i.Name == name && i.usable(time.Now()) })
		for _, identity := range cfg.IdentitiesOf(name) {
			person.Identities = append(person.Identities, identity.String())
		}
		for _, group := range slices.Sorted(maps.Keys(cfg.Groups)) {
			if slices.Contains(cfg.Groups[group], name) {
				person.Groups = append(person.Groups, group)
			}
		}
		people = append(people, person)
	}
	return people, nil
}

// RemovePerson ends, in one write, a person's tokens and so their console sessions, their invitation,
// their grants, and their waiting requests and questions. From then on their chat identities
// count in no list of the config, and nor do the votes that they have cast.
func (a Admin) RemovePerson(ctx context.Context, name approval.Person) (removal wire.Removal, err error) {
	people, err := a.People(ctx)
	if err != nil {
		return removal, err
	}
	if !slices.ContainsFunc(people, func(p wire.Person) bool { return p.Name == name }) {
		return removal, fault.New(fault.NotFound, "nobody is named %.80q; see `bot people list`", name)
	}
	file := a.Config.WithMembers(nil)
	err = a.Store.Write(ctx, func(tx *store.Tx) (err error) {
		removal = wire.Removal{Name: name, InConfig: file.Persons[name]}
		if err := a.markRemoved(ctx, tx, name, file.IdentitiesOf(name)); err != nil {
			return err
		}
		theirs := func(owner approval.Person, _ auth.TokenID) bool { return owner == name }
		removal.Requests, err = cancelAsked(ctx, tx, a.By, "its owner was removed", theirs)
		if err != nil {
			return err
		}
		removal.Tokens, err = a.dropTokensOf(ctx, tx, name)
		if err != nil {
			return err
		}
		removal.Grants, err = a.dropGrantsOf(ctx, tx, name)
		return err
	})
	return removal, err
}

// markRemoved keeps the identities that the file gives a person, so that they stay out even once the file has forgotten whose they were.
func (a Admin) markRemoved(ctx context.Context, tx *store.Tx, name approval.Person, identities []config.Identity) error {
	member := config.Member{Name: name, Removed: true}
	stored, err := members.Get(ctx, tx.Reader, string(name))
	if err != nil {
		return err
	}
	if stored != nil {
		member.Links = stored.Links
	}
	for _, identity := range identities {
		member.Links = withLink(member.Links, config.Link{Identity: identity})
	}
	if err := invitations.DeleteFunc(ctx, tx, func(i invitation) bool { return i.Name == name }); err != nil {
		return err
	}
	if err := absentees.Delete(ctx, tx, absenteeName(approval.Actor{Person: name})); err != nil {
		return err
	}
	return putMember(ctx, tx, audit.PersonRemoved, member, a.By)
}

func withLink(links []config.Link, link config.Link) []config.Link {
	return append(slices.DeleteFunc(links, func(other config.Link) bool { return other.Identity == link.Identity }), link)
}

func (a Admin) dropTokensOf(ctx context.Context, tx *store.Tx, name approval.Person) (count int, err error) {
	tokens, err := store.Tokens.All(ctx, tx.Reader)
	for _, entry := range tokens {
		if err == nil && entry.Value.Person == name {
			err = dropToken(ctx, tx, store.Tokens, entry.Name, entry.Value, a.By)
			count++
		}
	}
	return count, err
}

func (a Admin) dropGrantsOf(ctx context.Context, tx *store.Tx, name approval.Person) (count int, err error) {
	grants, err := store.Grants.Values(ctx, tx.Reader)
	for _, grant := range grants {
		if err == nil && grant.IsOf(name) {
			err = dropGrant(ctx, tx, grant, &a.By, "its person was removed")
			count++
		}
	}
	return count, err
}
