// Package socket is the Unix socket in the state folder, by which requesters
// of the gateway's own OS user reach it with no token.
//
// Besides the file's mode, each end checks the other's user id, and each request
// proves that it can read the state folder: it carries an HMAC, under a key kept
// there, of a nonce from the gateway and of the request's hash. A nonce works
// once and briefly.
package socket

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	socketFile = "bot.sock"
	keyFile    = "socket.key"

	// ChallengePath answers with nothing but a nonce. Every other answer carries one too.
	ChallengePath = "/v1/challenge"
	// NonceHeader holds the gateway's next nonce, and in a request the one being used.
	NonceHeader = "Approvalbot-Nonce"
	// ProofHeader holds a request's Proof.
	ProofHeader = "Approvalbot-Proof"
	// TTL is how long a nonce works.
	TTL = 10 * time.Second
)

// Path returns where the socket of a state folder is.
func Path(dir string) string { return filepath.Join(dir, socketFile) }

// Key reads the key of the gateway that serves a state folder.
func Key(dir string) ([]byte, error) { return os.ReadFile(filepath.Join(dir, keyFile)) }

// Proof signs one request.
func Proof(key []byte, nonce, method, uri string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s\n%s\n%s\n%x", nonce, method, uri, sha256.Sum256(body))
	return hex.EncodeToString(mac.Sum(nil))
}

// ServerPID returns the process that serves the socket in dir. The kernel says, so it is never stale.
func ServerPID(dir string) (int, error) {
	conn, err := Dial(dir)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	pid, err := aboutPeer(conn.(*net.UnixConn), peerPID)
	if err == nil && pid <= 0 {
		err = fmt.Errorf("the server of %s runs in another container", Path(dir))
	}
	return pid, err
}

func aboutPeer(conn *net.UnixConn, ask func(fd int) (int, error)) (answer int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	if controlErr := raw.Control(func(fd uintptr) { answer, err = ask(int(fd)) }); controlErr != nil {
		return 0, controlErr
	}
	return answer, err
}

// checkPeer refuses a connection whose other end belongs to another OS user.
func checkPeer(conn *net.UnixConn) error {
	uid, err := aboutPeer(conn, peerUID)
	if err == nil && uid != os.Geteuid() {
		err = fmt.Errorf("the socket's other end belongs to user %d; use APPROVALBOT_URL and a request token", uid)
	}
	return err
}

// withAddress calls use with an address for the socket in dir. An address holds
// about a hundred bytes, so a deep folder is reached through a short-lived link.
func withAddress(dir string, use func(*net.UnixAddr) error) error {
	const maxAddress = 103
	if len(Path(dir)) > maxAddress {
		short, err := os.MkdirTemp("/tmp", "bot")
		if err != nil {
			return err
		}
		defer os.RemoveAll(short)
		link := filepath.Join(short, "state")
		if err := os.Symlink(dir, link); err != nil {
			return err
		}
		dir = link
	}
	return use(&net.UnixAddr{Net: "unix", Name: Path(dir)})
}
