package route

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// filteredOut says why a filter refuses a request, or returns "".
func filteredOut(f chat.Filter, s *approval.Subject) string {
	switch {
	case !takesAgent(f.AgentFilter, s.Agent):
		return "its agentFilter does not list this agent"
	case len(f.SessionFilter) > 0 && !takesSession(f.SessionFilter, string(s.Session)):
		return "its sessionFilter does not match this session"
	}
	return ""
}

func takesAgent(agents []approval.AgentID, agent approval.AgentID) bool {
	return len(agents) == 0 || slices.Contains(agents, cmp.Or(agent, approval.DefaultAgent)) ||
		slices.Contains(agents, approval.EveryAgent)
}

func takesSession(patterns []string, session string) bool {
	return session != "" && slices.ContainsFunc(patterns, func(pattern string) bool {
		if strings.Contains(session, pattern) {
			return true
		}
		re := compiled(pattern)
		return re != nil && re.MatchString(session)
	})
}

// expressions holds each session filter compiled. Only the config supplies keys, so it stays small.
var expressions sync.Map

// compiled returns nil for a filter that is only a substring.
func compiled(pattern string) *regexp.Regexp {
	cached, ok := expressions.Load(pattern)
	if !ok {
		re, _ := regexp.Compile(pattern)
		cached, _ = expressions.LoadOrStore(pattern, re)
	}
	return cached.(*regexp.Regexp)
}
