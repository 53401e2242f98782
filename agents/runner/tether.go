package runner

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Watch starts a process that runs argv once every copy of held is closed, which happens however
// their holders die. The command finds the given files from descriptor 3.
func Watch(argv, environ []string, files ...*os.File) (watcher *exec.Cmd, held *os.File, err error) {
	r, held, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	watcher = exec.Command("/bin/sh", append([]string{"-c", `read line; "$@"`, "sh"}, argv...)...)
	watcher.Stdin, watcher.Dir, watcher.Env, watcher.ExtraFiles = r, "/", environ, files
	watcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := watcher.Start(); err != nil {
		held.Close()
		return nil, nil, err
	}
	return watcher, held, nil
}

// tether kills a process group when release is called, or when this process dies.
func tether(group int) (release func(), err error) {
	watcher, held, err := Watch([]string{"kill", "-s", "KILL", "--", strconv.Itoa(-group)}, []string{})
	return func() {
		held.Close()
		_ = watcher.Wait() // it fails if the group had ended already
	}, err
}
