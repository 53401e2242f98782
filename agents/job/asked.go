package job

import (
	"fmt"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/mask"
)

// Asked says on one line where a request's prompts went, and in which style.
func Asked(record *approval.Record) string {
	var places []string
	for _, d := range record.Deliveries {
		switch d.State {
		case approval.Queued, approval.Sent:
			places = append(places, fmt.Sprintf("%s (%s)", d.Origin, styleName(d.Style)))
		case approval.Failed:
			places = append(places, fmt.Sprintf("%s (not delivered: %s)", d.Origin, d.Error))
		case approval.Held, approval.Skipped:
		}
	}
	for _, surface := range record.Surfaces {
		places = append(places, "the operator's "+string(surface))
	}
	if len(places) == 0 {
		return "the gateway's operators"
	}
	return mask.Line(strings.Join(places, ", "))
}

func styleName(style approval.Style) string {
	if style == approval.Card {
		return "native card"
	}
	return "/approve prompt"
}
