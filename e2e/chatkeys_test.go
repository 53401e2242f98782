//go:build goolm

package e2e

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"go.mau.fi/util/dbutil"
	"go.mau.fi/whatsmeow/proto/waAdv"
	"go.mau.fi/whatsmeow/store/sqlstore"
	"go.mau.fi/whatsmeow/types"
	"maunium.net/go/mautrix/crypto"
	"maunium.net/go/mautrix/id"

	"approvalbot/adapters/matrix"
	"approvalbot/adapters/whatsapp"
	"approvalbot/core/store"
)

const keysRoom id.RoomID = "!room:example.org"

func chatKeyStores(t *testing.T, s *store.Store) (*crypto.SQLCryptoStore, *sqlstore.Container) {
	t.Helper()
	db, dialect, err := s.Database(t.Context())
	mustSucceed(t, err)
	mustSucceed(t, errors.Join(matrix.Platform.CreateTables(t.Context(), db, dialect), whatsapp.Platform.CreateTables(t.Context(), db, dialect)))
	wrapped, err := dbutil.NewWithDB(db, dialect)
	mustSucceed(t, err)
	return crypto.NewSQLCryptoStore(wrapped, dbutil.NoopLogger, "bot", "DEVICE", []byte("test")), sqlstore.NewWithDB(db, dialect, nil)
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// plantChatKeys has the Matrix and WhatsApp libraries store keys that no server has ever seen.
func plantChatKeys(t *testing.T, s *store.Store) {
	t.Helper()
	ctx := t.Context()
	olm, devices := chatKeyStores(t, s)
	account := crypto.NewOlmAccount()
	outbound, err := crypto.NewOutboundGroupSession(keysRoom, nil, nil)
	mustSucceed(t, err)
	inbound, err := crypto.NewInboundGroupSession(account.IdentityKey(), account.SigningKey(), keysRoom, outbound.Internal.Key(), time.Hour, 100, nil, false)
	mustSucceed(t, err)
	mustSucceed(t, errors.Join(olm.PutAccount(ctx, account), olm.AddOutboundGroupSession(ctx, outbound), olm.PutGroupSession(ctx, inbound)))

	device := devices.NewDevice()
	device.ID = new(types.NewJID("15550100001", types.DefaultUserServer))
	device.Account = &waAdv.ADVSignedDeviceIdentity{
		Details: []byte{0}, AccountSignature: make([]byte, 64), AccountSignatureKey: make([]byte, 32), DeviceSignature: make([]byte, 64),
	}
	mustSucceed(t, device.Save(ctx))
	_, err = device.PreKeys.GetOrGenPreKeys(ctx, 2)
	mustSucceed(t, errors.Join(err, device.Sessions.PutSession(ctx, "peer", device.NoiseKey.Pub[:]), device.AppState.PutAppStateVersion(ctx, "regular", 7, [128]byte{})))
}

// checkChatKeys has the libraries load and use what plantChatKeys stored.
func checkChatKeys(t *testing.T, s *store.Store) {
	t.Helper()
	ctx := t.Context()
	olm, devices := chatKeyStores(t, s)
	account, err := olm.GetAccount(ctx)
	mustSucceed(t, err)
	outbound, err := olm.GetOutboundGroupSession(ctx, keysRoom)
	mustSucceed(t, err)
	inbound, err := olm.GetGroupSession(ctx, keysRoom, outbound.ID())
	mustSucceed(t, err)
	sealed, err := outbound.Internal.Encrypt([]byte("hello"))
	mustSucceed(t, err)
	if plain, _, err := inbound.Internal.Decrypt(sealed); string(plain) != "hello" || inbound.SenderKey != account.IdentityKey() || inbound.ReceivedAt.IsZero() {
		t.Errorf("Matrix decrypted %q, %v, with %+v", plain, err, inbound)
	}

	device, err := devices.GetFirstDevice(ctx)
	mustSucceed(t, err)
	session, err := device.Sessions.GetSession(ctx, "peer")
	mustSucceed(t, err)
	if version, _, err := device.AppState.GetAppStateVersion(ctx, "regular"); version != 7 || !bytes.Equal(session, device.NoiseKey.Pub[:]) {
		t.Errorf("WhatsApp has version %d, %v, and the session %x", version, err, session)
	}
}
