package adaptertest

import (
	"slices"
	"testing"

	"go.uber.org/goleak"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Run checks an adapter against the contract of package chat. Its test must not be
// parallel, since it looks for leaked goroutines.
func Run[F Fake](t *testing.T, platform *chat.Platform, newFake func(testing.TB) F) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
	for name, check := range map[string]func(*testing.T, *Rig){
		"ids and addresses are canonical":        idsAreCanonical,
		"approvers come from the config":         approversComeFromConfig,
		"the manual lists exactly its keys":      manualListsKeys,
		"login posts nothing":                    loginPostsNothing,
		"a card arrives where it is sent":        cardArrives,
		"sends run side by side":                 sendsRunSideBySide,
		"a file arrives whole":                   fileArrives,
		"a time is the reader's own":             timeIsLocal,
		"hostile text stays text":                hostileTextStaysText,
		"the longest message arrives whole":      longestMessageArrives,
		"an edit closes a card after a restart":  editClosesCard,
		"a closing reply arrives":                closingReplyArrives,
		"failures are classed and tried once":    failuresAreClassed,
		"a refusal is for one address":           refusalIsForOneAddress,
		"the platform's rate is a wait":          rateIsAWait,
		"a chat's rate holds up no other chat":   chatRateIsForOneChat,
		"a cancelled send leaks nothing":         cancelledSendLeaksNothing,
		"revoked credentials are permanent":      revokedIsPermanent,
		"a press names its token and message":    pressArrives,
		"a reaction names its message":           reactionArrives,
		"typed text arrives":                     textArrives,
		"a reply names its message":              replyArrives,
		"a thread holds a conversation":          threadHoldsConversation,
		"every option gets a button":             optionsArrive,
		"a repeat has the same id":               repeatHasSameID,
		"bots and edits are dropped":             botsAndEditsAreDropped,
		"malformed events are survived":          malformedEventsAreSurvived,
		"an event is confirmed once it's stored": confirmedOnceStored,
		"a broken connection is reported":        dropIsReported,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, Start(t, platform, newFake(t)))
		})
	}
}

// Benchmark measures a card's way to the platform, and an answer's way to the sink.
func Benchmark[F Fake](b *testing.B, platform *chat.Platform, newFake func(testing.TB) F) {
	b.Run("send", func(b *testing.B) {
		r := Start(b, platform, newFake(b))
		b.ReportAllocs()
		for b.Loop() {
			r.Send(r.dm(), Card("make deploy"))
		}
	})
	b.Run("answer", func(b *testing.B) {
		r := Start(b, platform, newFake(b))
		_, card := r.Send(r.dm(), Card("make deploy"))
		b.ReportAllocs()
		for b.Loop() {
			r.deny(card)
			r.Next()
		}
	})
}

func (r *Rig) dm() chat.Address { return chat.Address{User: r.fake.User(0)} }

// places returns a DM, a group and, where there are any, a thread.
func (r *Rig) places() []chat.Address {
	return slices.DeleteFunc([]chat.Address{r.dm(), r.fake.Group(0), r.fake.Thread(0)},
		func(a chat.Address) bool { return a == chat.Address{} })
}

// deny answers a card in the platform's own way.
func (r *Rig) deny(card Message) *Receipt {
	switch traits := r.Adapter.Traits(); {
	case traits.Buttons:
		return r.fake.Press(r.fake.User(0), card, approval.Deny.Label())
	case len(traits.Reactions) > 0:
		return r.fake.React(r.fake.User(0), card, traits.Reactions[approval.Deny])
	default:
		return r.fake.Type(r.fake.User(0), card.To, "/approve k7m2 deny")
	}
}

func idsAreCanonical(t *testing.T, r *Rig) {
	if got, err := r.platform.ParseUser(string(r.fake.User(0))); got != r.fake.User(0) || err != nil {
		t.Errorf("ParseUser(%q) = %q, %v", r.fake.User(0), got, err)
	}
	for _, place := range r.places() {
		if got, err := r.platform.ParseAddress(r.platform.To(place), string(place.Thread)); got != place || err != nil {
			t.Errorf("%+v was read back as %+v, %v", place, got, err)
		}
	}
	for _, nobody := range []string{"", "*", "not an id"} {
		if got, err := r.platform.ParseUser(nobody); err == nil {
			t.Errorf("ParseUser(%q) = %q", nobody, got)
		}
		if got, err := r.platform.ParseAddress(nobody, ""); err == nil {
			t.Errorf("ParseAddress(%q) = %+v", nobody, got)
		}
	}
}

func approversComeFromConfig(t *testing.T, r *Rig) {
	for _, want := range [][]approval.UserID{nil, {r.fake.User(1), r.fake.User(2)}} {
		access := MustLoad(t, r.platform, r.fake.Config(append(want, "*")...)).Access()
		for _, kind := range approval.Kinds {
			if got := access.For(kind).Approvers; !slices.Equal(got, want) {
				t.Errorf("%s approvers = %q, want %q", kind, got, want)
			}
		}
	}
}

func loginPostsNothing(t *testing.T, r *Rig) {
	r.close()
	r.open()
	if name, err := r.Adapter.Login(t.Context()); name == "" || err != nil {
		t.Errorf("Login = %q, %v", name, err)
	}
	if posted := r.fake.Messages(); len(posted) > 0 {
		t.Errorf("Login posted %+v", posted)
	}
}
