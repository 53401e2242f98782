package socket

import (
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"approvalbot/core/fault"
)

// maxNonces bounds the nonces that are out. Past it the oldest stop working.
const maxNonces = 1 << 15

// Listener accepts the gateway's own user, and checks the proofs of its requests.
type Listener struct {
	*net.UnixListener
	path   string
	key    []byte
	nonces *lru.Cache[string, time.Time]
}

// Listen replaces the socket and the key in dir, which the caller must hold alone.
func Listen(dir string) (*Listener, error) {
	nonces, err := lru.New[string, time.Time](maxNonces)
	if err != nil {
		return nil, err
	}
	l := &Listener{path: Path(dir), key: []byte(rand.Text()), nonces: nonces}
	for _, name := range []string{socketFile, keyFile} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !os.IsNotExist(err) {
			return nil, err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, keyFile), l.key, 0o600); err != nil {
		return nil, err
	}
	err = withAddress(dir, func(address *net.UnixAddr) (err error) {
		l.UnixListener, err = net.ListenUnix("unix", address)
		return err
	})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	if err := os.Chmod(l.path, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if checkPeer(conn) == nil {
			return conn, nil
		}
		_ = conn.Close() // a stranger is told nothing
	}
}

// Close implements net.Listener, and removes the socket.
func (l *Listener) Close() error {
	if err := l.UnixListener.Close(); err != nil {
		return err
	}
	return os.Remove(l.path)
}

// Challenge puts a new nonce on an answer.
func (l *Listener) Challenge(w http.ResponseWriter) {
	nonce := rand.Text()
	l.nonces.Add(nonce, time.Now())
	w.Header().Set(NonceHeader, nonce)
}

// Verify uses up the request's nonce and checks its proof.
func (l *Listener) Verify(r *http.Request, body []byte) error {
	nonce := r.Header.Get(NonceHeader)
	issued, _ := l.nonces.Peek(nonce)
	if !l.nonces.Remove(nonce) || time.Since(issued) > TTL {
		return fault.New(fault.Unauthorized, "the socket challenge is missing, stale or already used; get a new nonce from %s", ChallengePath)
	}
	if !hmac.Equal([]byte(r.Header.Get(ProofHeader)), []byte(Proof(l.key, nonce, r.Method, r.URL.RequestURI(), body))) {
		return fault.New(fault.Unauthorized, "the socket proof does not match this request and the key in the state folder")
	}
	return nil
}
