package runner

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// tether kills a process group when release is called, or when this process dies, however it dies.
// Only another process can do the second: it waits for a pipe that this one holds open.
func tether(group int) (release func(), err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	watcher := exec.Command("/bin/sh", "-c", `read line; kill -s KILL -- "-$0"`, strconv.Itoa(group))
	watcher.Stdin, watcher.Dir, watcher.Env = r, "/", []string{}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := watcher.Start(); err != nil {
		w.Close()
		return nil, err
	}
	return func() {
		w.Close()
		_ = watcher.Wait() // it fails if the group had ended already
	}, nil
}
