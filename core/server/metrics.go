package server

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// metrics has no label that a requester can choose, so it cannot be made to grow.
type metrics struct {
	router *core.Router

	events, resolved, calls          *prometheus.CounterVec
	answerTime                       prometheus.Histogram
	pending, owed, frozen, connected *prometheus.Desc
}

func newMetrics(router *core.Router) *metrics {
	const prefix = "approvalbot_"
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(prefix+name, help, labels, nil)
	}
	return &metrics{
		router:   router,
		events:   counter("events_total", "Entries added to the log.", "type"),
		resolved: counter("resolved_total", "Requests that ended.", "kind", "status", "cause"),
		calls:    counter("chat_calls_total", "Sends and edits, by whether the platform took them.", "account", "result"),
		answerTime: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "answer_seconds", Help: "Time from a request to a person's answer.", Buckets: prometheus.ExponentialBuckets(1, 3, 9),
		}),
		pending:   gauge("pending", "Requests that are waiting."),
		owed:      gauge("messages_owed", "Sends and edits that chats have yet to get."),
		frozen:    gauge("frozen", "1 while a freeze is in force."),
		connected: gauge("account_connected", "1 while this replica has the account connected.", "account"),
	}
}

func (m *metrics) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.events, m.resolved, m.calls, m.answerTime,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

func (m *metrics) committed(commit store.Commit) {
	for _, change := range commit.Changes {
		m.events.WithLabelValues(string(change.Type)).Inc()
		m.router.Log.Debug("event", "type", change.Type, "id", change.Event.Approval, "status", change.Status)
		if a := change.Approval; a != nil && change.Type == audit.Resolved {
			m.resolved.WithLabelValues(string(a.Kind), string(a.Status), string(a.Cause)).Inc()
			if a.Cause == approval.ByUser {
				m.answerTime.Observe(a.ResolvedAt.Sub(a.CreatedAt).Seconds())
			}
		}
	}
}

func (m *metrics) called(account chat.Account, err error) {
	result := "ok"
	if err != nil {
		result = "failed"
	}
	m.calls.WithLabelValues(account.String(), result).Inc()
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{m.pending, m.owed, m.frozen, m.connected} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	status, err := m.router.Status(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(m.pending, err)
		return
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	flag := map[bool]int{true: 1}
	gauge(m.pending, status.Pending)
	gauge(m.owed, status.Owed)
	gauge(m.frozen, flag[status.Freeze != nil])
	for _, account := range status.Accounts {
		gauge(m.connected, flag[account.State == wire.Connected], account.Account.String())
	}
}
