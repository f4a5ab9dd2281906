// Package together keeps a pod's other containers up while one of them, the lead, waits for a successor.
//
// A preStop hook holds back only its own container. So each follower's hook connects to the lead's, and returns when
// the connection closes. The socket is abstract: the containers share it without a volume, and the kernel closes it
// however the lead ends. All that is sent over it is how long the lead's own hook took.
package together

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	searchPause = 10 * time.Millisecond
	longestWord = 64
)

// address includes the pod's UID, because all hostNetwork pods of a node share one namespace of abstract sockets.
func address(podUID string) string {
	return "@lease-handoff.io/" + podUID
}

// Lead holds that many followers until dismiss is called, with the time that the lead's own hook took.
//
// A follower that comes after the lead has gone would search for it in vain, so dismiss first waits for those that
// have not come yet, but not beyond lingerUntil.
func Lead(podUID string, followers int, lingerUntil time.Time) (dismiss func(spent time.Duration), err error) {
	if followers == 0 {
		return func(time.Duration) {}, nil
	}
	listener, err := net.Listen("unix", address(podUID))
	if err != nil {
		return func(time.Duration) {}, err
	}
	var held []net.Conn
	accepted := make(chan struct{})
	go func() {
		defer close(accepted)
		// Any further caller stays in the listener's backlog, which holds it just as well.
		for range followers {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			held = append(held, connection)
		}
	}()
	return func(spent time.Duration) {
		select {
		case <-accepted:
		case <-time.After(time.Until(lingerUntil)):
		}
		_ = listener.Close()
		<-accepted
		for _, connection := range held {
			_, _ = fmt.Fprint(connection, spent)
			_ = connection.Close()
		}
	}, nil
}

// Follow returns what the lead's own hook took, once the lead has finished.
// If there is no lead by searchUntil, this container alone is being killed.
func Follow(podUID string, searchUntil, end time.Time) (spent time.Duration, err error) {
	connection, err := net.Dial("unix", address(podUID))
	for err != nil && time.Now().Before(searchUntil) {
		time.Sleep(searchPause)
		connection, err = net.Dial("unix", address(podUID))
	}
	if err != nil {
		return 0, fmt.Errorf("found no lead: %w", err)
	}
	defer connection.Close()
	if err := connection.SetReadDeadline(end); err != nil {
		return 0, err
	}
	said, err := io.ReadAll(io.LimitReader(connection, longestWord))
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return 0, errors.New("the lead outlasted the wait")
	}
	// A lead that was killed has said nothing.
	spent, _ = time.ParseDuration(string(said))
	return max(spent, 0), nil
}
