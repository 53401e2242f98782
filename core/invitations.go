package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

const (
	// A code has no character that a chat would read as markup, and too many to be guessed.
	codePrefix = "abot-"
	codeLength = len(codePrefix) + 24

	defaultInvitation = time.Hour
	longestInvitation = 7 * 24 * time.Hour
	maxPersonName     = 64
)

// invitations are stored under the hash of their code.
const invitations store.Bucket[invitation] = "invitations"

// invitation has two uses, and each works once: linking a chat identity, and joining with a machine.
type invitation struct {
	Name      approval.Person `json:"name"`
	ExpiresAt time.Time       `json:"expiresAt"`
	Linked    bool            `json:"linked,omitempty"`
	Joined    bool            `json:"joined,omitempty"`
}

func (i *invitation) usable(now time.Time) bool {
	return i != nil && now.Before(i.ExpiresAt) && (!i.Linked || !i.Joined)
}

// codeIn returns the hash of the invitation code in a text, whatever was typed around it, or "".
func codeIn(text string) string {
	_, rest, found := strings.Cut(strings.ToLower(text), codePrefix)
	rest = rest[:len(rest)-len(strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz234567"))]
	if code := codePrefix + rest; found && len(code) == codeLength {
		return auth.Hash(code)
	}
	return ""
}

var errBadCode = fault.New(fault.Unauthorized, "this invitation code is wrong, used or expired; ask an admin for a new one from `bot invite`")

// Invite returns a code for a person, in place of any that they had. It also brings back one who was removed.
func (a Admin) Invite(ctx context.Context, invite wire.Invite) (wire.Invitation, error) {
	name, lifetime := approval.Person(strings.TrimSpace(string(invite.Name))), cmp.Or(time.Duration(invite.For), defaultInvitation)
	if lifetime > longestInvitation {
		return wire.Invitation{}, fault.New(fault.Invalid, "an invitation lasts at most %s", approval.Duration(longestInvitation))
	}
	if err := a.checkName(ctx, name); err != nil {
		return wire.Invitation{}, err
	}
	issued := wire.Invitation{
		Name: name, Code: (codePrefix + strings.ToLower(rand.Text()))[:codeLength], URL: a.Config.Gateway.PublicURL,
		Asked: a.Config.WithMembers([]config.Member{{Name: name}}).Asks(name),
	}
	err := a.Store.Write(ctx, func(tx *store.Tx) error {
		member, err := members.Get(ctx, tx.Reader, string(name))
		if err != nil {
			return err
		}
		if member == nil || member.Removed {
			member = &config.Member{Name: name}
		}
		if err := invitations.DeleteFunc(ctx, tx, func(i invitation) bool { return i.Name == name || !i.usable(tx.Now) }); err != nil {
			return err
		}
		issued.ExpiresAt = tx.Now.Add(lifetime)
		if err := invitations.Put(ctx, tx, auth.Hash(issued.Code), invitation{Name: name, ExpiresAt: issued.ExpiresAt}); err != nil {
			return err
		}
		return putMember(ctx, tx, audit.PersonInvited, *member, a.By)
	})
	return issued, err
}

// checkName refuses a name that would make one more person by a slip, such as "Alice" beside "alice".
func (a Admin) checkName(ctx context.Context, name approval.Person) error {
	_, isGroup := a.Config.Groups[name]
	switch text := string(name); {
	case a.Config.Persons[name]:
		return nil
	case text == "" || utf8.RuneCountInString(text) > maxPersonName || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fault.New(fault.Invalid, "a person's name is 1 to %d printable characters", maxPersonName)
	case text != strings.TrimSpace(text):
		return fault.New(fault.Invalid, "the name %q has space around it; remove that", name)
	case isGroup || name == approval.Requester:
		return fault.New(fault.Invalid, "in a list of approvers %q is not one person; choose another name", name)
	}
	people, err := a.People(ctx)
	var lookalike approval.Person
	for _, person := range people {
		if person.Name == name {
			return nil
		}
		if strings.EqualFold(string(person.Name), string(name)) {
			lookalike = person.Name
		}
	}
	if lookalike != "" {
		return fault.New(fault.Invalid, "%q would be a second person beside %q; write the name that way, or choose another", name, lookalike)
	}
	return err
}

// useInvitation runs use in a write with the invitation behind a code's hash, and then stores the invitation again.
func (r *Router) useInvitation(ctx context.Context, hash string, use func(*store.Tx, *invitation) error) error {
	// Reading first keeps guesses away from the writer.
	if found, err := invitations.Get(ctx, r.store.Reader, hash); !found.usable(time.Now()) {
		return cmp.Or(err, errBadCode)
	}
	return r.store.Write(ctx, func(tx *store.Tx) error {
		found, err := invitations.Get(ctx, tx.Reader, hash)
		if !found.usable(tx.Now) {
			return cmp.Or(err, errBadCode)
		}
		if err := use(tx, found); err != nil {
			return err
		}
		return invitations.Put(ctx, tx, hash, *found)
	})
}

// Join exchanges an invitation's code for a request token with which its person asks as any agent.
func (r *Router) Join(ctx context.Context, join wire.Join) (issued wire.NewToken, err error) {
	err = r.useInvitation(ctx, codeIn(join.Code), func(tx *store.Tx, i *invitation) (err error) {
		if i.Joined {
			return errBadCode
		}
		i.Joined = true
		host := strings.Map(func(r rune) rune {
			if unicode.IsPrint(r) {
				return r
			}
			return -1
		}, fmt.Sprintf("%.*s", maxPersonName, join.Host))
		issued.Token = auth.Token{Name: strings.TrimSuffix(string(i.Name)+"@"+host, "@"), Scope: auth.Request, Person: i.Name}
		issued.Secret, err = issued.Issue(tx.Now)
		if err != nil {
			return err
		}
		issued.Agent = ""
		return putToken(ctx, tx, issued, approval.Actor{Channel: "api", User: approval.UserID(issued.Name), Person: i.Name})
	})
	if err != nil {
		return wire.NewToken{}, err
	}
	return issued, nil
}

// LinkInChat takes a message that holds an invitation's code, and makes its sender the invited person.
// For any other message it does nothing, and handled is false.
func (r *Router) LinkInChat(ctx context.Context, who Chatter, text string) (reply string, handled bool, err error) {
	hash := codeIn(text)
	if hash == "" {
		return "", false, nil
	}
	err = r.useInvitation(ctx, hash, func(tx *store.Tx, i *invitation) error {
		sender := r.Actor(who)
		switch {
		case !who.In.Direct():
			i.ExpiresAt = tx.Now
			reply = "Others here can read that code, so it no longer works. Ask for a new one, and send it to me in a direct chat."
			return nil
		case i.Linked:
			return errBadCode
		case sender.Person != "" && sender.Person != i.Name:
			return fault.New(fault.Conflict, "this chat identity already belongs to %s, and the code is somebody else's", sender.Person)
		}
		i.Linked = true
		reply = fmt.Sprintf("Linked: you are %s. Requests that you may answer will arrive here.", i.Name)
		if !i.Joined {
			reply += " To set up your machine, run `bot join` there with the gateway's address and the same code."
		}
		return r.link(ctx, tx, i.Name, who)
	})
	return reply, true, err
}

// link adds a sender's identity to a person, and tells the owners.
func (r *Router) link(ctx context.Context, tx *store.Tx, name approval.Person, who Chatter) error {
	member, err := members.Get(ctx, tx.Reader, string(name))
	if member == nil {
		return cmp.Or(err, errBadCode)
	}
	identity := config.Identity{Channel: who.Account.Channel, User: r.Actor(who).User}
	member.Links = withLink(member.Links, config.Link{Identity: identity, Account: who.Account.ID})
	by := approval.Actor{Channel: identity.Channel, Account: who.Account.ID, User: identity.User, Name: who.From.Name, Person: name}
	if err := putMember(ctx, tx, audit.PersonLinked, *member, by); err != nil {
		return err
	}
	return r.tellOwners(ctx, tx, fmt.Sprintf("%s used the invitation of %s. If that is not them, run: bot people remove %[2]s", identity, name))
}
