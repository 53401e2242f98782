// Package pgtest runs a real PostgreSQL server, from Debian's package, for one test.
package pgtest

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"approvalbot/internal/realtest"
)

// Password is in every URL. No log or error may show it.
const Password = "a-database-password-for-tests"

const patience = time.Minute

// Server listens on one loopback port, across restarts. It ends with the test.
type Server struct {
	// Address is the host and port.
	Address string

	tb        testing.TB
	bin, dir  string
	owner     *syscall.Credential
	databases atomic.Int64
	cmd       *exec.Cmd
	ended     chan struct{}
}

// New creates a cluster and starts it.
func New(tb testing.TB) *Server {
	tb.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is well formed
	if len(found) == 0 {
		realtest.Missing(tb, "postgresql")
	}
	// The server's user cannot enter tb.TempDir.
	dir, err := os.MkdirTemp("", "pgtest")
	if err != nil {
		tb.Fatal(err)
	}
	s := &Server{Address: realtest.FreeAddress(tb), tb: tb, bin: filepath.Dir(found[len(found)-1]), dir: dir}
	tb.Cleanup(func() {
		s.Crash()
		s.must(os.RemoveAll(dir))
	})
	s.must(os.WriteFile(filepath.Join(dir, "password"), []byte(Password), 0o644)) //nolint:gosec // its folder is private
	if os.Geteuid() == 0 {
		s.dropRoot()
	}
	// The collation is not bytewise, as on most servers.
	initdb := s.command(filepath.Join(s.bin, "initdb"), "--pgdata=data", "--username=bot", "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		tb.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Start()
	return s
}

func (s *Server) must(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatalf("postgres: %v", err)
	}
}

// dropRoot picks the package's own user, since the server refuses to run as root.
func (s *Server) dropRoot() {
	owner, err := user.Lookup("postgres")
	s.must(err)
	uid, err := strconv.ParseUint(owner.Uid, 10, 31)
	s.must(err)
	gid, err := strconv.ParseUint(owner.Gid, 10, 31)
	s.must(err)
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	s.must(os.Chown(s.dir, int(uid), int(gid)))
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// Start starts a stopped server, and returns once it takes connections.
func (s *Server) Start() {
	s.tb.Helper()
	host, port, err := net.SplitHostPort(s.Address)
	s.must(err)
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.must(err)
	defer log.Close()
	cmd := s.command(filepath.Join(s.bin, "postgres"), "-D", "data", "-h", host, "-p", port, "-k", "", "-c", "shared_buffers=32MB", "-c", "max_connections=200")
	cmd.Stderr = log
	s.must(cmd.Start())
	ended := make(chan struct{})
	s.cmd, s.ended = cmd, ended
	go func() {
		defer close(ended)
		_ = cmd.Wait() // its log says why
	}()
	for timeout := time.After(patience); ; {
		err = s.exec("SELECT 1")
		if err == nil {
			return
		}
		select {
		case <-time.After(25 * time.Millisecond):
			continue
		case <-ended:
		case <-timeout:
		}
		text, _ := os.ReadFile(log.Name()) // only for the message
		s.tb.Fatalf("postgres did not start: %v\n%s", err, text)
	}
}

// Stop shuts the server down cleanly, dropping its clients.
func (s *Server) Stop() { s.signal(syscall.SIGINT) }

// Crash stops the server with no checkpoint, so that the next Start replays its log.
func (s *Server) Crash() { s.signal(syscall.SIGQUIT) }

// Restart is Crash and Start.
func (s *Server) Restart() {
	s.tb.Helper()
	s.Crash()
	s.Start()
}

// FillDisk makes every write to a file fail until the server is started again.
func (s *Server) FillDisk() {
	s.tb.Helper()
	pid := strconv.Itoa(s.cmd.Process.Pid)
	limit := func(pid string) error {
		return s.command(realtest.Program(s.tb, "prlimit"), "--fsize=0", "--pid", pid).Run()
	}
	s.must(limit(pid))
	children, err := os.ReadFile(filepath.Join("/proc", pid, "task", pid, "children"))
	s.must(err)
	for child := range strings.FieldsSeq(string(children)) {
		_ = limit(child) // it may have ended
	}
}

func (s *Server) signal(signal syscall.Signal) {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(signal) // it may have ended
		<-s.ended
	}
}

// Database creates an empty database and returns its URL.
func (s *Server) Database() string {
	s.tb.Helper()
	name := fmt.Sprint("bot", s.databases.Add(1))
	s.must(s.exec("CREATE DATABASE " + name))
	return s.url(name)
}

func (s *Server) url(database string) string {
	return "postgres://bot:" + Password + "@" + s.Address + "/" + database + "?sslmode=disable"
}

func (s *Server) exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// Dump returns the SQL that makes the database at url again.
func (s *Server) Dump(url string) []byte {
	s.tb.Helper()
	sql, err := s.command(filepath.Join(s.bin, "pg_dump"), "--no-owner", url).Output()
	s.must(err)
	return sql
}

// Load creates a database from what Dump returned, and returns its URL.
func (s *Server) Load(sql []byte) string {
	s.tb.Helper()
	url := s.Database()
	psql := s.command(filepath.Join(s.bin, "psql"), "--quiet", "--set=ON_ERROR_STOP=1", url)
	psql.Stdin = bytes.NewReader(sql)
	if out, err := psql.CombinedOutput(); err != nil {
		s.tb.Fatalf("psql: %v\n%s", err, out)
	}
	return url
}
