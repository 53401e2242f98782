//go:build !nowhatsapp

package whatsapp

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/store/sqlstore"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
	waLog "go.mau.fi/whatsmeow/util/log"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/phone"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Client is the part of *whatsmeow.Client that the adapter uses. WhatsApp's
// handshake pins its servers' key, so this is where a test stands in for them.
type Client interface {
	ConnectContext(context.Context) error
	Disconnect()
	AddEventHandlerWithSuccessStatus(whatsmeow.EventHandlerWithSuccessStatus) uint32
	RemoveEventHandlers()

	SendMessage(context.Context, types.JID, *waE2E.Message, ...whatsmeow.SendRequestExtra) (whatsmeow.SendResponse, error)
	Upload(context.Context, []byte, whatsmeow.MediaType) (whatsmeow.UploadResponse, error)
	BuildEdit(types.JID, types.MessageID, *waE2E.Message) *waE2E.Message
	DecryptReaction(context.Context, *events.Message) (*waE2E.ReactionMessage, error)
	IsOnWhatsApp(context.Context, []string) ([]types.IsOnWhatsAppResponse, error)
	GetGroupInfo(context.Context, types.JID) (*types.GroupInfo, error)

	GetQRChannel(context.Context) (<-chan whatsmeow.QRChannelItem, error)
	PairPhone(ctx context.Context, phone string, notify bool, kind whatsmeow.PairClientType, name string) (string, error)
}

// NewClient makes the Client of a device, and does not connect it.
type NewClient func(*store.Device, waLog.Logger) Client

// PlatformWith returns Platform over other clients than whatsmeow's.
func PlatformWith(newClient NewClient) *chat.Platform {
	p := *Platform
	p.New = func(s chat.Setup) (chat.Adapter, error) { return build(s, newClient) }
	return &p
}

func newAdapter(s chat.Setup) (chat.Adapter, error) { return build(s, realClient) }

func realClient(device *store.Device, log waLog.Logger) Client {
	client := whatsmeow.NewClient(device, log)
	client.EnableAutoReconnect = false
	// Linking needs the library's one restart. Later, one that failed would go unreported.
	client.DisableLoginAutoReconnect = device.ID != nil
	// A message is acknowledged only once stored, and stays readable until then.
	client.SynchronousAck, client.EnableDecryptedEventBuffer = true, true
	client.UseRetryMessageStore = true
	// The owner's past chats are none of the bot's business.
	client.ManualHistorySyncDownload = true
	return client
}

type config struct {
	AllowFrom    []string `json:"allowFrom"`
	SelfChatMode *bool    `json:"selfChatMode"`
	// DefaultTo is accepted, as in an OpenClaw config, and lets nobody approve.
	DefaultTo string `json:"defaultTo"`
}

type adapter struct {
	base.Account
	id        approval.AccountID
	named     []approval.UserID // everyone whom the config names
	selfChat  bool
	newClient NewClient

	// personal means that the number is somebody's own: the config says so, or names it.
	personal atomic.Bool

	// noting is held while a bucket of editable messages is rewritten.
	noting sync.Mutex
	// online is set while Listen is connected. A device has only one connection.
	online atomic.Pointer[connection]
}

func build(s chat.Setup, newClient NewClient) (chat.Adapter, error) {
	var c config
	if err := s.Config.Decode(&c); err != nil {
		return nil, err
	}
	who, err := base.Listed(s, c.AllowFrom, "", parseUser, parseAddress)
	a := &adapter{Account: base.New(s), id: s.Account.ID, selfChat: c.SelfChatMode == nil || *c.SelfChatMode, newClient: newClient}
	a.Who, a.named = who, slices.Concat(who.AllowFrom, s.Owners)
	a.personal.Store(c.SelfChatMode != nil && *c.SelfChatMode)
	return a, err
}

func (a *adapter) Traits() chat.Traits {
	return chat.Traits{
		Reactions: phone.Reactions(),
		Personal:  a.personal.Load(),
		Typed:     chat.Commanders,
		MaxText:   maxText,
		MaxFile:   base.MaxFile,
		Measure:   measure,
		// WhatsApp publishes no limit, and bans numbers that flood.
		PerAccount: chat.Rate{Every: time.Second, Burst: 20},
	}
}

// Login does not connect, which would throw a running gateway off.
func (a *adapter) Login(ctx context.Context) (string, error) {
	c, err := a.linked(ctx)
	if err != nil {
		return "", err
	}
	return "+" + c.device.ID.User, nil
}

// connection is a device and its client.
type connection struct {
	Client
	device *store.Device
}

// deviceKey is where an account stores which of the database's devices is its own.
const deviceKey = "device"

// upgrading keeps two accounts from creating the same tables at once.
var upgrading sync.Mutex

func createTables(ctx context.Context, db *sql.DB, dialect string) error {
	upgrading.Lock()
	defer upgrading.Unlock()
	return sqlstore.NewWithDB(db, dialect, waLog.Noop).Upgrade(ctx)
}

// load returns the account's device, or a new one that has no ID until it is linked.
func (a *adapter) load(ctx context.Context) (*connection, error) {
	db, dialect, err := a.Storage.Database(ctx)
	if err != nil {
		return nil, err
	}
	log := logger{a.Log}
	devices := sqlstore.NewWithDB(db, dialect, log)
	if err := createTables(ctx, db, dialect); err != nil {
		return nil, fmt.Errorf("preparing WhatsApp's tables: %w", err)
	}
	stored, err := a.Storage.Get(ctx, deviceKey)
	if err != nil {
		return nil, err
	}
	var device *store.Device
	if jid, err := types.ParseJID(string(stored)); err == nil && jid.User != "" {
		device, err = devices.GetDevice(ctx, jid)
		if err != nil {
			return nil, err
		}
	}
	if device == nil {
		device = devices.NewDevice()
	}
	return &connection{a.newClient(device, log), device}, nil
}

func (a *adapter) linked(ctx context.Context) (*connection, error) {
	c, err := a.load(ctx)
	if err == nil && c.device.ID == nil {
		return nil, a.unlinked()
	}
	return c, err
}

func (a *adapter) unlinked() error {
	command := "bot link whatsapp"
	if a.id != approval.DefaultAccount {
		command += " --account " + string(a.id)
	}
	return chat.Permanent(fmt.Errorf("no phone is linked to this WhatsApp account; run `%s`", command))
}

// logger passes on whatsmeow's warnings. Its lower levels hold people's messages.
type logger struct{ log *slog.Logger }

func (l logger) Errorf(format string, args ...any) { l.Warnf(format, args...) }
func (l logger) Warnf(format string, args ...any) {
	l.log.Warn("whatsmeow", "problem", fmt.Sprintf(format, args...))
}
func (logger) Infof(string, ...any)      {}
func (logger) Debugf(string, ...any)     {}
func (l logger) Sub(string) waLog.Logger { return l }
