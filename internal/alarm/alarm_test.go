package alarm_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/internal/alarm"
)

func TestTheJobRunsByTheEarliestTimeAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a alarm.Alarm
		var ran []int
		start := time.Now()
		second := func(n int) time.Time { return start.Add(time.Duration(n) * time.Second) }
		a.SetBy(second(1))
		go a.Run(t.Context(), func() time.Time {
			ran = append(ran, int(time.Since(start).Seconds()))
			if len(ran) == 2 {
				a.SetBy(second(5)) // while the job runs
			}
			return time.Now().Add(10 * time.Second)
		})
		synctest.Wait()
		a.SetBy(second(3))
		a.SetBy(second(7))
		time.Sleep(20 * time.Second)
		synctest.Wait()
		if want := []int{0, 3, 5, 15}; !slices.Equal(ran, want) {
			t.Errorf("it ran at seconds %v, want %v", ran, want)
		}
	})
}
