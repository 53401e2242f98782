package card

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/mask/visible"
)

// maxBlocks keeps a message within the platforms that count its sections.
const maxBlocks = 24

// Fit escapes blocks and splits them into at least one message, each within
// traits. It leaves out only messages that would be blank, which platforms refuse.
func Fit(blocks []chat.Block, traits chat.Traits) []chat.Message {
	escaped := make(content, len(blocks))
	for i, b := range blocks {
		escaped[i] = chat.Block{Text: visible.Text(b.Text), Code: b.Code}
	}
	messages := slices.DeleteFunc(newRuler(traits).split(escaped), func(m chat.Message) bool {
		return strings.TrimSpace(m.Text()) == ""
	})
	if len(messages) == 0 {
		return []chat.Message{{}}
	}
	return messages
}

// ruler measures text as one platform does.
type ruler struct {
	measure func(string) int
	limit   int
	// gap is the cost of a block besides its text, whether it stands alone or is joined to another.
	gap int
}

func newRuler(traits chat.Traits) ruler {
	r := ruler{measure: traits.Measure, limit: cmp.Or(traits.MaxText, math.MaxInt32/2)}
	if r.measure == nil {
		r.measure = func(text string) int { return len(text) }
	}
	r.gap = max(chat.BlockCost, r.measure("\n"))
	return r
}

func (r ruler) total(blocks content) (cost int) {
	for _, b := range blocks {
		cost += r.measure(b.Text) + r.gap
	}
	return cost
}

// prefix returns the length of the longest run of whole characters that costs at most budget.
func (r ruler) prefix(text string, budget int) (end int) {
	for _, stride := range [...]int{256, 16, 1} {
		for end < len(text) {
			next := min(end+stride, len(text))
			for next < len(text) && !utf8.RuneStart(text[next]) {
				next++
			}
			cost := r.measure(text[end:next])
			if cost > budget {
				break
			}
			end, budget = next, budget-cost
		}
	}
	return end
}

// clip cuts text to a budget and marks the cut. It returns "" if not even the mark fits.
func (r ruler) clip(text string, budget int) string {
	if r.prefix(text, budget) == len(text) {
		return text
	}
	budget -= r.measure(wording.Ellipsis)
	if budget < 0 {
		return ""
	}
	return text[:r.prefix(text, budget)] + wording.Ellipsis
}

// squeeze fits blocks into a budget by cutting the longest, so that one field cannot push out another.
func (r ruler) squeeze(blocks content, budget int) content {
	if r.total(blocks) <= budget {
		return blocks
	}
	order := make([]*chat.Block, len(blocks))
	for i := range blocks {
		order[i] = &blocks[i]
	}
	slices.SortStableFunc(order, func(a, b *chat.Block) int { return r.measure(a.Text) - r.measure(b.Text) })
	for i, b := range order {
		b.Text = r.clip(b.Text, budget/(len(order)-i)-r.gap)
		if b.Text != "" {
			budget -= r.measure(b.Text) + r.gap
		}
	}
	return slices.DeleteFunc(blocks, func(b chat.Block) bool { return b.Text == "" })
}

// split spreads blocks over messages, after a newline where one is near. No character is lost.
func (r ruler) split(blocks content) []chat.Message {
	var messages []chat.Message
	room := 0
	for _, b := range blocks {
		for rest := b.Text; rest != ""; {
			end := r.prefix(rest, room-r.gap)
			// A block is only cut where that saves much room, or cannot be helped.
			if end == 0 || end < len(rest) && room < r.limit/2 || len(messages[len(messages)-1].Blocks) == maxBlocks {
				messages, room = append(messages, chat.Message{}), r.limit
				_, first := utf8.DecodeRuneInString(rest)
				end = max(first, r.prefix(rest, room-r.gap))
			}
			last := &messages[len(messages)-1]
			if end == len(rest) {
				room -= r.measure(rest) + r.gap
			} else {
				if line := strings.LastIndexByte(rest[:end], '\n') + 1; line > end*3/4 {
					end = line
				}
				room = 0
			}
			last.Blocks, rest = append(last.Blocks, chat.Block{Text: rest[:end], Code: b.Code}), rest[end:]
		}
	}
	return messages
}

// joinProse makes one block of each run of lines that are not code.
func joinProse(blocks content) content {
	joined := make(content, 0, len(blocks))
	for len(blocks) > 0 {
		prose := slices.IndexFunc(blocks, func(b chat.Block) bool { return b.Code })
		switch prose {
		case 0:
			joined, blocks = append(joined, blocks[0]), blocks[1:]
			continue
		case -1:
			prose = len(blocks)
		}
		joined, blocks = append(joined, chat.Block{Text: chat.Message{Blocks: blocks[:prose]}.Text()}), blocks[prose:]
	}
	return joined
}
