// Package together keeps a pod's other containers up while one of them, the lead, waits for a successor.
//
// A preStop hook holds back only its own container. So each follower's hook connects to the lead's, and returns when
// the connection closes. The socket is abstract: the containers share it without a volume, and the kernel closes it
// however the lead ends. Nothing is ever sent over it.
package together

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const searchPause = 10 * time.Millisecond

// address includes the pod's UID, because all hostNetwork pods of a node share one namespace of abstract sockets.
func address(podUID string) string {
	return "@lease-handoff.io/" + podUID
}

// Lead holds that many followers until dismiss is called.
//
// A follower that comes after the lead has gone would search for it in vain, so dismiss first waits for those that
// have not come yet, but not beyond lingerUntil.
func Lead(podUID string, followers int, lingerUntil time.Time) (dismiss func(), err error) {
	if followers == 0 {
		return func() {}, nil
	}
	listener, err := net.Listen("unix", address(podUID))
	if err != nil {
		return func() {}, err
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
	return func() {
		select {
		case <-accepted:
		case <-time.After(time.Until(lingerUntil)):
		}
		_ = listener.Close()
		<-accepted
		for _, connection := range held {
			_ = connection.Close()
		}
	}, nil
}

// Follow returns nil when the lead has finished. If there is no lead by searchUntil, this container alone is being killed.
func Follow(podUID string, searchUntil, end time.Time) error {
	connection, err := net.Dial("unix", address(podUID))
	for err != nil && time.Now().Before(searchUntil) {
		time.Sleep(searchPause)
		connection, err = net.Dial("unix", address(podUID))
	}
	if err != nil {
		return fmt.Errorf("found no lead: %w", err)
	}
	defer connection.Close()
	if err := connection.SetReadDeadline(end); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, connection)
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return errors.New("the lead outlasted the wait")
	}
	return nil
}
