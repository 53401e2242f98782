//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// usage is what a process and its descendants hold and have used.
type usage struct {
	resident int
	cpu      time.Duration
}

// The fields of /proc/PID/stat, counted from the one after the name.
const (
	parentField       = 1
	reapedUserField   = 13
	reapedSystemField = 14
	residentField     = 21

	clockTick = 10 * time.Millisecond
)

func usageOf(root int) (u usage, err error) {
	files, err := filepath.Glob("/proc/[0-9]*/stat")
	stats, children := map[int][]int{}, map[int][]int{}
	for _, file := range files {
		line, gone := os.ReadFile(file)
		if gone != nil {
			continue
		}
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file))) // the glob saw to that
		for field := range strings.FieldsSeq(string(line[strings.LastIndexByte(string(line), ')')+1:])) {
			n, _ := strconv.Atoi(field) // those that are used are numbers
			stats[pid] = append(stats[pid], n)
		}
		if len(stats[pid]) > residentField {
			children[stats[pid][parentField]] = append(children[stats[pid][parentField]], pid)
		}
	}
	if len(stats[root]) <= residentField {
		return u, cmp.Or(err, fmt.Errorf("process %d has ended", root))
	}
	for tree := []int{root}; len(tree) > 0; tree = append(tree[1:], children[tree[0]]...) {
		// A process's CPU clock counts nanoseconds, where stat would round a whole sample away.
		const scheduledTime = 2
		var used unix.Timespec
		if err := unix.ClockGettime(int32(^tree[0]<<3|scheduledTime), &used); err != nil && tree[0] == root {
			return u, err
		}
		stat := stats[tree[0]]
		u.resident += stat[residentField] * os.Getpagesize()
		u.cpu += time.Duration(used.Nano()) + time.Duration(stat[reapedUserField]+stat[reapedSystemField])*clockTick
	}
	return u, nil
}
