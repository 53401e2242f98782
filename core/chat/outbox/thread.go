package outbox

import (
	"cmp"
	"context"

	"approvalbot/core/chat"
	"approvalbot/core/mask"
	"approvalbot/core/store"
)

// joinSession makes a session read as one conversation in a chat. Its first card
// there is the root. Later messages go in the root's thread, or else quote it.
// It sets d.Root and d.In, which are stored with the first message that is sent.
func (s *sender) joinSession(j *job, d *store.Delivery) error {
	if d.Session == 0 || d.Progress != (store.Progress{}) {
		return nil
	}
	last, err := s.Store.LastInSession(s.ctx, d.Session, d.Place)
	if last == nil {
		return err
	}
	if last.Root != "" {
		d.Root, d.In = last.Root, last.In
		return nil
	}
	d.Root = last.Ref
	threader, ok := s.account.Adapter.(chat.Threader)
	if !ok || d.Place.Address.Thread != "" {
		return nil
	}
	session, err := s.Store.SessionAt(s.ctx, d.Session)
	if session == nil {
		return err
	}
	title := mask.Line(cmp.Or(session.Title, session.Task, string(session.Agent)))
	var thread chat.Address
	err = s.call(j, func(ctx context.Context) (err error) {
		thread, err = threader.Thread(ctx, d.Place.Address, d.Root, title)
		return err
	})
	if permanent, _ := chat.Classify(err); permanent {
		return nil
	}
	d.In = thread
	return err
}
