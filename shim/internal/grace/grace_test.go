package grace

import (
	"bufio"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A latePipe holds what a hook writes until its keeper has started, as the kernel's does.
type latePipe chan []byte

func (p latePipe) Write(data []byte) (int, error) {
	p <- append([]byte(nil), data...)
	return len(data), nil
}

func (p latePipe) Read(data []byte) (int, error) {
	if next, open := <-p; open {
		return copy(data, next), nil
	}
	return 0, io.EOF
}

func TestWhenTheContainerEnds(t *testing.T) {
	const s, ms = time.Second, time.Millisecond
	for name, c := range map[string]struct{ period, spent, own, keeperLate, want time.Duration }{
		"no hook":                            {period: 5 * s, want: 5 * s},
		"a hook of whole seconds":            {period: 6 * s, own: 3 * s, keeperLate: 20 * ms, want: 6 * s},
		"a hook that leaves less than 2 s":   {period: 5 * s, own: 4 * s, want: 6 * s},
		"a hook that hangs":                  {period: 5 * s, own: time.Minute, want: 7 * s},
		"a follower with time for its hook":  {period: 30 * s, spent: 5 * s, own: 5 * s, want: 25 * s},
		"a follower with little time for it": {period: 6 * s, spent: 3 * s, own: 3 * s, want: 3 * s},
		"a follower with no time for it":     {period: 5 * s, spent: 5 * s, own: 3 * s, want: 2 * s},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pipe, began := make(latePipe, 3), time.Now()
				go func() {
					defer close(pipe)
					keeper := Keeper{pipe}
					keeper.Count(c.spent, func() { time.Sleep(c.own) })
					keeper.Done()
				}()
				time.Sleep(c.keeperLate)
				var isOver atomic.Bool
				Keep(Container{}, c.period, bufio.NewReader(pipe), isOver.Load)
				if took := time.Since(began); took != c.want+kubeletDelay {
					t.Errorf("it ended after %v, want %v", took, c.want+kubeletDelay)
				}
				// The bubble ends only when all its goroutines have.
				isOver.Store(true)
				time.Sleep(2 * time.Minute)
			})
		})
	}
}
