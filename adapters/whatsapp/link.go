//go:build !nowhatsapp

package whatsapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/types/events"

	"approvalbot/adapters/internal/phone"
)

// settleTime bounds the wait for the phone to hand a new device its first data.
const settleTime = 30 * time.Second

var errOutdated = errors.New("this version of the WhatsApp client is no longer accepted; upgrade approvalbot")

func (a *adapter) Link(ctx context.Context, number string, show func(code string)) error {
	if number != "" {
		parsed, ok := phone.Parse(number)
		if !ok {
			return fmt.Errorf("%q is not a phone number; write it with its country code, like +15551234567", number)
		}
		number = string(parsed)
	}
	c, err := a.load(ctx)
	if err != nil {
		return err
	}
	if c.device.ID != nil {
		return fmt.Errorf("+%s is already linked; to link again, log this device out under Linked devices "+
			"on that phone while the gateway runs", c.device.ID.User)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	settled := make(chan struct{})
	settle := sync.OnceFunc(func() { close(settled) })
	c.AddEventHandlerWithSuccessStatus(func(evt any) bool {
		if _, ok := evt.(*events.AppStateSyncComplete); ok {
			settle()
		}
		return true
	})
	codes, err := c.GetQRChannel(ctx)
	if err != nil {
		return err
	}
	if err := c.ConnectContext(ctx); err != nil {
		return fmt.Errorf("connecting to WhatsApp: %w", err)
	}
	defer c.Disconnect()
	if err := c.pair(ctx, codes, number, show); err != nil {
		return err
	}
	// The phone now lists the device, so an interrupt must not lose it.
	if err := a.Storage.Put(context.WithoutCancel(ctx), deviceKey, []byte(c.device.ID.String())); err != nil {
		return err
	}
	select {
	case <-settled:
	case <-time.After(settleTime):
	case <-ctx.Done():
	}
	return nil
}

func (c *connection) pair(ctx context.Context, codes <-chan whatsmeow.QRChannelItem, number string, show func(string)) error {
	for asked := false; ; {
		var item whatsmeow.QRChannelItem
		select {
		case <-ctx.Done():
			return ctx.Err()
		case item = <-codes:
		}
		switch item.Event {
		case whatsmeow.QRChannelSuccess.Event:
			return nil
		case whatsmeow.QRChannelEventCode:
			if number == "" {
				show(item.Code)
			} else if !asked {
				asked = true
				// WhatsApp takes only the name of a common browser here.
				code, err := c.PairPhone(ctx, number, true, whatsmeow.PairClientChrome, "Chrome (Linux)")
				if err != nil {
					return fmt.Errorf("asking for a pairing code: %w", err)
				}
				show(code)
			}
		case whatsmeow.QRChannelTimeout.Event, "":
			return cmp.Or(ctx.Err(), errors.New("the phone was not linked in time; run the command again"))
		case whatsmeow.QRChannelClientOutdated.Event:
			return errOutdated
		case whatsmeow.QRChannelEventPasskeyRequest, whatsmeow.QRChannelEventPasskeyResponse:
			return errors.New("this WhatsApp account asks for its passkey, which the bot cannot give; link a number that has none")
		default:
			return fmt.Errorf("linking failed: %w", cmp.Or(item.Error, errors.New(item.Event)))
		}
	}
}
