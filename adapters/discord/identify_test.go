package discord

import (
	"testing"
	"time"
)

func TestADayOfRefusedSessionsStaysWithinDiscordsLimits(t *testing.T) {
	var used identifies
	var made []time.Time
	start := time.Unix(1_800_000_000, 0)
	for now := start; now.Sub(start) < 72*time.Hour; {
		now = now.Add(used.wait(now))
		used, made = used.plusOne(now), append(made, now)
	}
	for i := 1; i < len(made); i++ {
		gap := made[i].Sub(made[i-1])
		if gap < 5*time.Second || gap > 3*time.Minute {
			t.Fatalf("identify %d came %s after the last", i, gap)
		}
		if i >= 999 && made[i].Sub(made[i-999]) < 24*time.Hour {
			t.Fatalf("1,000 identifies were made in %s", made[i].Sub(made[i-999]))
		}
	}
}
