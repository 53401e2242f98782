//go:build realservice

package store_test

import (
	"bytes"
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"approvalbot/core/store"
	"approvalbot/internal/pgtest"
)

func postgresAt(url string) opener {
	return func(ctx context.Context) (*store.Store, error) { return store.OpenPostgres(ctx, url, quiet) }
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	runSuite(t, func(*testing.T) opener { return postgresAt(server.Database()) })
	for name, test := range map[string]func(*testing.T, *pgtest.Server){
		"replicas migrate at once":                    migrateAtOnce,
		"commits are synced whatever the URL says":    syncedCommits,
		"a stalled write does not hold up the others": stalledWrite,
		"a commit whose answer is lost is published":  lostCommitAnswer,
		"polling alone carries the feed":              pollingAlone,
		"a silent server fails a write":               silentServer,
		"a read outlives closed connections":          closedConnections,
		"a wrong password stays out of the error":     wrongPassword,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

func migrateAtOnce(t *testing.T, server *pgtest.Server) {
	o := postgresAt(server.Database())
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			s, err := o(t.Context())
			if err == nil {
				err = s.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	noError(t, insert(t.Context(), o.open(t), newRequest("id")))
}

func syncedCommits(t *testing.T, server *pgtest.Server) {
	for asked, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		db, _, err := postgresAt(server.Database() + "&synchronous_commit=" + asked).open(t).Database(t.Context())
		noError(t, err)
		var have string
		noError(t, db.QueryRowContext(t.Context(), "SHOW synchronous_commit").Scan(&have))
		equal(t, asked, have, want)
	}
}

func stalledWrite(t *testing.T, server *pgtest.Server) {
	ctx, o := t.Context(), postgresAt(server.Database())
	stalled, other := o.open(t), o.open(t)
	err := stalled.Write(ctx, func(tx *store.Tx) error {
		err := numbers.Put(ctx, tx, "n", 1)
		if err := other.Write(ctx, func(tx *store.Tx) error { return numbers.Put(ctx, tx, "n", 2) }); err != nil {
			t.Error(err)
		}
		return err
	})
	if err == nil {
		t.Error("the stalled write was acknowledged")
	}
	equal(t, "the value", *got(numbers.Get(ctx, stalled.Reader, "n")), 2)
	noError(t, insert(ctx, stalled, newRequest("afterwards")))
}

// verdict is what a relay does with some bytes.
type verdict int

const (
	pass verdict = iota
	cut
	swallow
)

// relay returns the URL of a new database, behind a loopback relay that asks judge about all traffic.
func relay(t *testing.T, server *pgtest.Server, judge func(data []byte) verdict) (relayed, direct string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	t.Cleanup(func() { noError(t, listener.Close()) })
	forward := func(from, to net.Conn) {
		defer from.Close()
		defer to.Close()
		for buffer := make([]byte, 1<<16); ; {
			n, err := from.Read(buffer)
			v := judge(buffer[:n])
			if err == nil && v == pass {
				_, err = to.Write(buffer[:n])
			}
			if err != nil || v == cut {
				return
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream := got(net.Dial("tcp", server.Address))
			go forward(client, upstream)
			go forward(upstream, client)
		}
	}()
	direct = server.Database()
	return strings.Replace(direct, server.Address, listener.Addr().String(), 1), direct
}

func lostCommitAnswer(t *testing.T, server *pgtest.Server) {
	var armed atomic.Bool
	url, _ := relay(t, server, func(data []byte) verdict {
		if bytes.Contains(data, []byte("C\x00\x00\x00\x0bCOMMIT\x00")) && armed.Swap(false) {
			return cut
		}
		return pass
	})
	ctx, s := t.Context(), postgresAt(url).open(t)
	changes := subscribe(s)
	armed.Store(true)
	if err := insert(ctx, s, newRequest("unsure")); err == nil || strings.Contains(err.Error(), "taken") {
		t.Errorf("got %v, want the broken connection and no second try", err)
	}
	noError(t, insert(ctx, s, newRequest("next")))
	equal(t, "first", nextChange(t, changes).Approval.ID, "unsure")
	equal(t, "second", nextChange(t, changes).Approval.ID, "next")
}

func pollingAlone(t *testing.T, server *pgtest.Server) {
	url, direct := relay(t, server, func(data []byte) verdict {
		if bytes.Contains(data, []byte("LISTEN")) {
			return swallow
		}
		return pass
	})
	changes := subscribe(postgresAt(url).open(t))
	noError(t, insert(t.Context(), postgresAt(direct).open(t), newRequest("id")))
	equal(t, "the request", nextChange(t, changes).Approval.ID, "id")
}

func silentServer(t *testing.T, server *pgtest.Server) {
	var silent atomic.Bool
	url, _ := relay(t, server, func([]byte) verdict {
		if silent.Load() {
			return swallow
		}
		return pass
	})
	ctx, s := t.Context(), postgresAt(url).open(t)
	if err := s.Write(ctx, func(tx *store.Tx) error {
		silent.Store(true)
		return numbers.Put(ctx, tx, "n", 1)
	}); err == nil {
		t.Error("the write was acknowledged")
	}
	silent.Store(false)
	noError(t, insert(ctx, s, newRequest("afterwards")))
}

func closedConnections(t *testing.T, server *pgtest.Server) {
	var cuts atomic.Int64
	url, direct := relay(t, server, func(data []byte) verdict {
		if bytes.Contains(data, []byte("the-request")) && cuts.Add(-1) >= 0 {
			return cut
		}
		return pass
	})
	ctx, s := t.Context(), postgresAt(url).open(t)
	noError(t, insert(ctx, s, newRequest("the-request")))
	read := func(after string) {
		t.Helper()
		if a, err := s.Approval(ctx, "the-request"); a == nil {
			t.Errorf("after %s: %v", after, err)
		}
	}
	cuts.Store(3)
	read("connections that end with no word")

	admin := got(pgx.Connect(ctx, direct))
	defer admin.Close(ctx)
	got(admin.Exec(ctx, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"))
	read("the server has ended every session")

	cuts.Store(1000)
	if _, err := s.Approval(ctx, "the-request"); err == nil {
		t.Error("a read did not give up on a server that ends every connection")
	}
}

func wrongPassword(t *testing.T, server *pgtest.Server) {
	_, err := postgresAt(strings.Replace(server.Database(), pgtest.Password, "hunter2", 1))(t.Context())
	if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "password authentication failed") {
		t.Errorf("got %v", err)
	}
}

func TestPostgresKeepsWhatItAcknowledgedThroughACrash(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), pgtest.New(t)
	s := postgresAt(server.Database()).open(t)
	noError(t, insert(ctx, s, newRequest("before")))
	server.Crash()
	if err := insert(ctx, s, newRequest("during")); err == nil || strings.Contains(err.Error(), pgtest.Password) {
		t.Errorf("with the server down: %v", err)
	}
	server.Start()
	noError(t, insert(ctx, s, newRequest("after")))
	equal(t, "pending", got(s.CountPending(ctx)), 2)
}
