package inside

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
)

// LeaveAddress is the launcher's socket for commands that leave. It is abstract, so it exists only in the sandbox's network.
const LeaveAddress = "@approvalbot-leave"

// Request asks to run a command outside. It follows the command's input, output and error, which SendFiles sends.
// After it, each JSON number is a signal for the command, and closing the connection withdraws or ends it.
type Request struct {
	Command   exchange.Command
	TimeoutMs int64
}

// Leave has the launcher ask about a command and run it outside, on this process's input and output.
func Leave(request Request, signals <-chan os.Signal) (result approval.Result, err error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: LeaveAddress})
	if err != nil {
		return result, fmt.Errorf("%s is set, but no sandbox answers (%w); unset it outside the sandbox", Env, err)
	}
	defer conn.Close()
	if err := SendFiles(conn, 0, 1, 2); err != nil {
		return result, err
	}
	encoder := json.NewEncoder(conn)
	if err := encoder.Encode(request); err != nil {
		return result, err
	}
	go func() {
		for signal := range signals {
			_ = encoder.Encode(signal) // the command may have ended
		}
	}()
	if err := json.NewDecoder(conn).Decode(&result); err != nil {
		return result, fmt.Errorf("the sandbox's launcher did not say how the command ended: %w", err)
	}
	return result, nil
}

// SendFiles passes descriptors to the other end of a connection.
func SendFiles(conn *net.UnixConn, fds ...int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = syscall.UnixRights(fds...)
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, rights, nil)
	return err
}

// ReceiveFiles reads what SendFiles sent, up to a limit.
func ReceiveFiles(conn *net.UnixConn, limit int) ([]*os.File, error) {
	control := make([]byte, syscall.CmsgSpace(4*limit))
	n, size, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil || n == 0 {
		return nil, errors.Join(io.ErrUnexpectedEOF, err)
	}
	messages, err := syscall.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	files := make([]*os.File, len(fds))
	for i, fd := range fds {
		files[i] = os.NewFile(uintptr(fd), "received")
	}
	return files, err
}
