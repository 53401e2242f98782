//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"
)

// row indexes rows.
type row int

const (
	firstCall row = iota
	tapMedian
	tapP99
	cyclesOne
	cyclesMany
	chatCPU
	idleMemory
	startup
	listing
)

const perSecond = "/s"

var rows = [...]struct {
	title, unit string
	goal        float64
	// percentile picks the figure from the samples.
	percentile int
}{
	firstCall:  {"Request to first Telegram call (ours: the card), median", " ms", 10, 50},
	tapMedian:  {"Tap to the requester's decision, median", " ms", 10, 50},
	tapP99:     {"Tap to the requester's decision, p99", " ms", 5, 99},
	cyclesOne:  {"Request-and-decide cycles, 1 client", perSecond, 10, 50},
	cyclesMany: {"Request-and-decide cycles, 32 clients", perSecond, 50, 50},
	chatCPU:    {"CPU per chat approval", " ms", 25, 50},
	idleMemory: {"Idle memory", " MiB", 30, 50},
	startup:    {"Start to ready", " ms", 100, 50},
	listing:    {"Listing pending requests from the CLI", " ms", 50, 50},
}

// figures are one side's results, in each row's unit.
type figures map[row]float64

func printTable(w io.Writer, theirs, ours figures) {
	fmt.Fprintln(w, "| Measure | OpenClaw | approvalbot | Ratio | Goal | Holds |\n|---|--:|--:|--:|--:|---|")
	for i, r := range rows {
		their, our := theirs[row(i)], ours[row(i)]
		if their == 0 && our == 0 {
			continue
		}
		var ratio float64
		var holds string
		if their > 0 && our > 0 {
			ratio = their / our
			if r.unit == perSecond {
				ratio = our / their
			}
			holds = yesNo(ratio >= r.goal)
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %g× | %s |\n", r.title, cell(their, r.unit), cell(our, r.unit), cell(ratio, "×"), r.goal, holds)
	}
}

func yesNo(holds bool) string {
	if holds {
		return "yes"
	}
	return "no"
}

// cell shows at least three significant digits, and nothing for what was not measured.
func cell(value float64, unit string) string {
	if value == 0 {
		return ""
	}
	return strconv.FormatFloat(value, 'f', max(0, 2-int(math.Floor(math.Log10(value)))), 64) + unit
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// percentile returns the sample of nearest rank.
func percentile(samples []float64, p int) float64 {
	return slices.Sorted(slices.Values(samples))[(p*len(samples)+99)/100-1]
}
