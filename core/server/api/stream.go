package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/wire"
)

// keepAlive is how often a silent stream shows proxies, and itself, that it still works.
const keepAlive = 15 * time.Second

// stream writes server-sent events.
type stream struct{ w http.ResponseWriter }

func openStream(w http.ResponseWriter) (stream, error) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	s := stream{w}
	return s, s.ping()
}

func (s stream) ping() error { return s.flush([]byte(":\n\n")) }

func (s stream) send(id string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if id != "" {
		id = "id: " + id + "\n"
	}
	return s.flush(fmt.Appendf(nil, "%sdata: %s\n\n", id, mask.JSON(data)))
}

func (s stream) flush(data []byte) error {
	if err := write(s.w, data); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}

// events attaches an operator UI for as long as it reads.
func events(ctx context.Context, c request) (any, error) {
	updates, err := c.router.Watch(ctx, c.caller)
	if err != nil {
		return nil, err
	}
	s, broken := openStream(c.w)
	tick := time.Tick(keepAlive)
	for broken == nil {
		select {
		case update, open := <-updates:
			if !open {
				return nil, nil
			}
			broken = s.send("", update)
		case <-tick:
			broken = s.ping()
		}
	}
	return nil, nil
}

func followUps(ctx context.Context, c request) (any, error) {
	query := c.URL.Query()
	q := wire.FollowUpQuery{Agent: approval.AgentID(query.Get("agentId")), Session: approval.SessionKey(query.Get("sessionKey"))}
	var err error
	q.After, err = strconv.ParseInt(cmp.Or(c.Header.Get("Last-Event-ID"), query.Get("cursor"), "0"), 10, 64)
	if err != nil {
		return nil, fault.New(fault.Invalid, "cursor must be that of an earlier follow-up")
	}
	streaming := strings.Contains(c.Header.Get("Accept"), "text/event-stream")
	if !streaming {
		q.Wait, err = parseWait(query.Get("wait"))
		if err != nil {
			return nil, err
		}
	}
	items, err := c.router.FollowUps(ctx, c.caller, q)
	if err != nil {
		return nil, err
	}
	if streaming {
		streamFollowUps(ctx, c, q)
		return nil, nil
	}
	if len(items) > 0 {
		q.After = items[len(items)-1].Cursor
	}
	return wire.Page[*approval.FollowUp]{Items: append([]*approval.FollowUp{}, items...), NextCursor: strconv.FormatInt(q.After, 10)}, nil
}

func streamFollowUps(ctx context.Context, c request, q wire.FollowUpQuery) {
	ctx, stop := c.router.WhileValid(ctx, c.caller)
	defer stop()
	q.Wait = keepAlive
	s, err := openStream(c.w)
	for err == nil {
		var items []*approval.FollowUp
		items, err = c.router.FollowUps(ctx, c.caller, q)
		if err == nil && len(items) == 0 {
			err = s.ping()
		}
		for _, item := range items {
			q.After = item.Cursor
			err = cmp.Or(err, s.send(strconv.FormatInt(item.Cursor, 10), item))
		}
	}
}
