package main

import (
	"approvalbot/adapters/discord"
	"approvalbot/adapters/googlechat"
	"approvalbot/adapters/matrix"
	"approvalbot/adapters/msteams"
	"approvalbot/adapters/qqbot"
	"approvalbot/adapters/signal"
	"approvalbot/adapters/slack"
	"approvalbot/adapters/telegram"
	"approvalbot/adapters/webhook"
	"approvalbot/adapters/whatsapp"
	"approvalbot/core/chat"
)

// platforms are the channels that this binary has.
var platforms = []*chat.Platform{
	telegram.Platform,
	discord.Platform,
	slack.Platform,
	matrix.Platform,
	whatsapp.Platform,
	signal.Platform,
	googlechat.Platform,
	msteams.Platform,
	qqbot.Platform,
	webhook.Platform,
}
