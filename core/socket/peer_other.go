//go:build !linux && !darwin

package socket

import "errors"

var errNoPeer = errors.New("the local socket works on Linux and macOS only; set APPROVALBOT_URL, or run `bot join`")

func peerUID(int) (int, error) { return 0, errNoPeer }

func peerPID(int) (int, error) { return 0, errNoPeer }
