package matrix

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

// maxAnswer leaves room for the state of a very large room.
const maxAnswer = 4 * httpapi.MaxAnswer

// session is one login. Send and Listen share it, whichever comes first.
type session struct {
	*adapter
	client *mautrix.Client
	cipher cipher // nil without encryption
}

// cipher is a device's end-to-end encryption.
type cipher interface {
	encrypt(ctx context.Context, r room, content any) (*event.EncryptedEventContent, error)
	// decrypt returns errKeyPending while the sender's key may still come.
	decrypt(ctx context.Context, evt *event.Event) (*event.Event, error)
	// processSync takes the keys and device changes in a sync.
	processSync(ctx context.Context, batch *mautrix.RespSync)
	close()
}

var errKeyPending = errors.New("the message's key has not arrived")

// Login leaves the encryption keys alone, since a running gateway may be using them.
func (a *adapter) Login(ctx context.Context) (string, error) {
	client, err := a.authenticate(ctx)
	if err != nil {
		return "", a.failure(err)
	}
	return string(client.UserID), nil
}

// do runs one of the adapter's calls in a session, and classes its error.
func (a *adapter) do(ctx context.Context, call func(*session) error) error {
	s, err := a.open(ctx)
	if err != nil {
		return a.failure(err)
	}
	err = call(s)
	if errors.Is(err, mautrix.MUnknownToken) && a.config.AccessToken == "" {
		if a.session.CompareAndSwap(s, nil) {
			s.close()
		}
		return errors.New("the homeserver ended the bot's session; the next attempt logs in again")
	}
	return a.failure(err, chat.Secret(s.client.AccessToken))
}

func (a *adapter) open(ctx context.Context) (*session, error) {
	if s := a.session.Load(); s != nil {
		return s, nil
	}
	if err := a.opening.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer a.opening.Release(1)
	if s := a.session.Load(); s != nil {
		return s, nil
	}
	client, err := a.authenticate(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{adapter: a, client: client}
	if a.config.Encryption {
		s.cipher, err = newCipher(ctx, s)
		if err != nil {
			return nil, fmt.Errorf("setting up encryption: %w", err)
		}
	}
	if err := s.skipHistory(ctx); err != nil {
		s.close()
		return nil, err
	}
	a.session.Store(s)
	return s, nil
}

func (s *session) close() {
	if s != nil && s.cipher != nil {
		s.cipher.close()
	}
}

// authenticate keeps the token that a password yields, so that restarts use one device.
func (a *adapter) authenticate(ctx context.Context) (*mautrix.Client, error) {
	client, err := mautrix.NewClient(a.config.Homeserver, "", string(a.config.AccessToken))
	if err != nil {
		return nil, chat.Permanent(err)
	}
	client.Client, client.ResponseSizeLimit = a.HTTP, maxAnswer
	if a.config.AccessToken != "" {
		return client, a.identify(ctx, client)
	}

	key := "token " + a.config.Homeserver + " " + a.config.UserID
	token, err := a.Storage.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	if len(token) > 0 {
		client.AccessToken = string(token)
		if err := a.identify(ctx, client); !errors.Is(err, mautrix.MUnknownToken) {
			return client, err
		}
		client.AccessToken = ""
	}
	_, err = client.Login(ctx, &mautrix.ReqLogin{
		Type:                     mautrix.AuthTypePassword,
		Identifier:               mautrix.UserIdentifier{Type: mautrix.IdentifierTypeUser, User: a.config.UserID},
		Password:                 string(a.config.Password),
		InitialDeviceDisplayName: a.config.DeviceName,
		StoreCredentials:         true,
	})
	if errors.Is(err, mautrix.MForbidden) {
		return nil, fmt.Errorf("%w; check userId and password", err)
	} else if err != nil {
		return nil, fmt.Errorf("logging in: %w", err)
	}
	return client, a.Storage.Put(ctx, key, []byte(client.AccessToken))
}

func (a *adapter) identify(ctx context.Context, client *mautrix.Client) error {
	me, err := client.Whoami(ctx)
	switch {
	case hasStatus(err, http.StatusNotFound):
		return fmt.Errorf("%w; homeserver must be the URL of the client API", err)
	case err != nil:
		return err
	case a.config.AccessToken != "" && a.config.UserID != "" && a.config.UserID != string(me.UserID):
		return chat.Permanent(fmt.Errorf("the accessToken belongs to %s, but userId is %s", me.UserID, a.config.UserID))
	}
	client.UserID, client.DeviceID = me.UserID, me.DeviceID
	return nil
}

// key names a stored value. Rooms and sync tokens mean nothing to another user.
func (s *session) key(kind, name string) string {
	return kind + " " + string(s.client.UserID) + " " + name
}

func hasStatus(err error, status int) bool {
	e, ok := errors.AsType[mautrix.HTTPError](err)
	return ok && e.IsStatus(status)
}

// failure says whether and when to try again, and hides the credentials.
func (a *adapter) failure(err error, secrets ...chat.Secret) error {
	_, classed := errors.AsType[*chat.Error](err)
	if e, ok := errors.AsType[mautrix.HTTPError](err); ok && !classed && e.Response != nil {
		if errors.Is(err, mautrix.MUnknownToken) {
			err = fmt.Errorf("%w; give the account a new accessToken", err)
		}
		err = httpapi.Failure(err, e.Response.StatusCode, e.Response.Header)
		if permanent, wait := chat.Classify(err); !permanent && wait == 0 && e.RespError != nil {
			millis, _ := e.RespError.ExtraData["retry_after_ms"].(float64)
			err = chat.RetryAfter(err, httpapi.Seconds(millis/1000))
		}
	}
	return httpapi.Scrub(err, append(secrets, a.config.AccessToken, a.config.Password, a.config.RecoveryKey)...)
}

func (a *adapter) isPermanent(err error) bool {
	permanent, _ := chat.Classify(a.failure(err))
	return permanent
}

func (s *session) warn(message string, room id.RoomID, err error) {
	s.Log.Warn(message, "room", string(room), "error", s.failure(err, chat.Secret(s.client.AccessToken)))
}
