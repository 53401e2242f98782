package crew_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"weak"

	"approvalbot/internal/crew"
)

// The bubble also fails the test if Close leaves a goroutine behind.
func TestNoTaskWaitsForAnotherAndCloseWaitsForAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crew.Crew
		var started, ended atomic.Int32
		for round := range int32(3) {
			release := make(chan struct{})
			for range 5 {
				c.Go(func() {
					started.Add(1)
					<-release
					ended.Add(1)
				})
			}
			if synctest.Wait(); started.Load() != 5*(round+1) {
				t.Errorf("round %d: %d tasks have started", round, started.Load())
			}
			if close(release); round == 0 {
				synctest.Wait() // so that the next round finds a spare
			}
		}
		if c.Close(); ended.Load() != 15 {
			t.Errorf("Close returned when %d of 15 tasks had ended", ended.Load())
		}
	})
}

func TestTheSpareHoldsNothingOfItsLastTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crew.Crew
		defer c.Close()
		frame := new([1 << 20]byte)
		kept := weak.Make(frame)
		c.Go(func() { frame[0]++ })
		synctest.Wait()
		if runtime.GC(); kept.Value() != nil {
			t.Error("the task's data is still in memory")
		}
	})
}
