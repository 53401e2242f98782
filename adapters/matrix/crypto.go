//go:build goolm

package matrix

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.mau.fi/util/dbutil"
	"golang.org/x/sync/semaphore"
	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/crypto"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"approvalbot/core/chat"
)

const (
	canEncrypt = true
	// pickleKey protects nothing: a secret one would have to be kept beside the keys.
	pickleKey = "approvalbot"
)

// upgrading keeps two accounts from creating the same tables at once.
var upgrading sync.Mutex

func createTables(ctx context.Context, db *sql.DB, dialect string) error {
	wrapped, err := dbutil.NewWithDB(db, dialect)
	if err != nil {
		return err
	}
	upgrading.Lock()
	defer upgrading.Unlock()
	return crypto.NewSQLCryptoStore(wrapped, dbutil.NoopLogger, "", "", nil).DB.Upgrade(ctx)
}

type olmCipher struct {
	machine *crypto.OlmMachine
	// sharing is held while a message is encrypted.
	sharing *semaphore.Weighted
	// audiences holds, by room, the members who were given its current key. A room
	// that is missing gets a new key, so nothing depends on what happened before a restart.
	audiences sync.Map
}

func newCipher(ctx context.Context, s *session) (cipher, error) {
	if s.client.DeviceID == "" {
		return nil, chat.Permanent(errors.New("the accessToken has no device; use userId and password"))
	}
	db, dialect, err := s.Storage.Database(ctx)
	if err != nil {
		return nil, err
	}
	wrapped, err := dbutil.NewWithDB(db, dialect)
	if err != nil {
		return nil, err
	}
	account := string(s.client.UserID) + " " + string(s.client.DeviceID)
	store := crypto.NewSQLCryptoStore(wrapped, dbutil.NoopLogger, account, s.client.DeviceID, []byte(pickleKey))
	if err := createTables(ctx, db, dialect); err != nil {
		return nil, err
	}
	c := &olmCipher{machine: crypto.NewOlmMachine(s.client, nil, store, defaultRooms{}), sharing: semaphore.NewWeighted(1)}
	if err := c.machine.Load(ctx); err != nil {
		return nil, err
	}
	err = c.publishKeys(ctx)
	if err == nil {
		err = c.crossSign(ctx, s)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// publishKeys never replaces keys that another client published for the device.
func (c *olmCipher) publishKeys(ctx context.Context) error {
	client := c.machine.Client
	known, err := client.QueryKeys(ctx, &mautrix.ReqQueryKeys{
		DeviceKeys: mautrix.DeviceKeysRequest{client.UserID: {client.DeviceID}},
	})
	if err != nil {
		return err
	}
	published := known.DeviceKeys[client.UserID][client.DeviceID].Keys.GetEd25519(client.DeviceID)
	switch published {
	case c.machine.OwnIdentity().SigningKey:
		return nil
	case "":
		c.machine.GetAccount().Shared = false
		return c.machine.ShareKeys(ctx, -1)
	}
	return chat.Permanent(fmt.Errorf("device %s has keys that are not in this gateway's database; "+
		"use userId and password, or an accessToken that no other client has used", client.DeviceID))
}

// crossSign makes the device one that the account vouches for, once.
func (c *olmCipher) crossSign(ctx context.Context, s *session) error {
	if s.config.RecoveryKey == "" {
		return nil
	}
	key := s.key("signed", string(s.client.DeviceID))
	if signed, err := s.Storage.Get(ctx, key); err != nil || signed != nil {
		return err
	}
	if _, err := c.machine.FetchKeys(ctx, []id.UserID{s.client.UserID}, true); err != nil {
		return err
	}
	if err := c.machine.VerifyWithRecoveryKey(ctx, string(s.config.RecoveryKey)); err != nil {
		err = fmt.Errorf("the recoveryKey did not verify this device: %w", err)
		if _, remote := errors.AsType[mautrix.HTTPError](err); !remote {
			return chat.Permanent(err)
		}
		return err
	}
	return s.Storage.Put(ctx, key, []byte("yes"))
}

func (c *olmCipher) encrypt(ctx context.Context, r room, content any) (*event.EncryptedEventContent, error) {
	if err := c.sharing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.sharing.Release(1)
	if audience, ok := c.audiences.Load(r.id); ok && maps.Equal(audience.(room).members, r.members) {
		encrypted, err := c.machine.EncryptMegolmEvent(ctx, r.id, event.EventMessage, content)
		if !crypto.IsShareError(err) {
			return encrypted, err
		}
	}
	// Stored first, so that a device which appears during the sharing clears it again.
	c.audiences.Store(r.id, r)
	if err := c.share(ctx, r); err != nil {
		c.audiences.Delete(r.id)
		return nil, err
	}
	return c.machine.EncryptMegolmEvent(ctx, r.id, event.EventMessage, content)
}

// share gives a new key to every present device of the members, invited ones included.
func (c *olmCipher) share(ctx context.Context, r room) error {
	members := slices.Collect(maps.Keys(r.members))
	if _, err := c.machine.FetchKeys(ctx, members, true); err != nil {
		return err
	}
	if err := c.machine.CryptoStore.RemoveOutboundGroupSession(ctx, r.id); err != nil {
		return err
	}
	return c.machine.ShareGroupSession(ctx, r.id, members)
}

func (c *olmCipher) decrypt(ctx context.Context, evt *event.Event) (*event.Event, error) {
	evt.Type = event.EventEncrypted
	if evt.Content.Parsed == nil {
		if err := evt.Content.ParseRaw(evt.Type); err != nil {
			return nil, err
		}
	}
	opened, err := c.machine.DecryptMegolmEvent(ctx, evt)
	switch {
	case errors.Is(err, crypto.ErrNoSessionFound):
		return nil, errKeyPending
	case err == nil && opened.Mautrix.TrustState == id.TrustStateDeviceKeyMismatch:
		return nil, errors.New("its key is not that of the sender's device")
	}
	return opened, err
}

func (c *olmCipher) processSync(ctx context.Context, batch *mautrix.RespSync) {
	batch.ToDevice.Events = slices.DeleteFunc(batch.ToDevice.Events, isNil)
	c.machine.ProcessSyncResponse(ctx, batch, "")
	if len(batch.DeviceLists.Changed) > 0 {
		c.audiences.Clear()
	}
}

func (c *olmCipher) close() { c.machine.Destroy() }

// defaultRooms is the crypto.StateStore of a machine whose keys olmCipher rotates
// itself. They also rotate at the protocol's defaults: a week, or 100 messages.
type defaultRooms struct{}

func (defaultRooms) IsEncrypted(context.Context, id.RoomID) (bool, error) { return true, nil }

func (defaultRooms) GetEncryptionEvent(context.Context, id.RoomID) (*event.EncryptionEventContent, error) {
	return &event.EncryptionEventContent{Algorithm: id.AlgorithmMegolmV1}, nil
}

func (defaultRooms) GetHistoryVisibility(context.Context, id.RoomID) (*event.HistoryVisibilityEventContent, error) {
	return &event.HistoryVisibilityEventContent{HistoryVisibility: event.HistoryVisibilityInvited}, nil
}

func (defaultRooms) FindSharedRooms(context.Context, id.UserID) ([]id.RoomID, error) { return nil, nil }
