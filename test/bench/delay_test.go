//go:build bench

package bench

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

// delayed gives an address that leads to a server, with added round-trip time
// and no limit on bandwidth.
func delayed(t *testing.T, server string, roundTrip time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				time.Sleep(roundTrip) // TCP's handshake.
				far, err := net.Dial("tcp", strings.TrimPrefix(server, "https://"))
				if err != nil {
					_ = near.Close()
					return
				}
				go carry(far, near, roundTrip/2)
				carry(near, far, roundTrip/2)
			}()
		}
	}()
	return "https://" + listener.Addr().String()
}

func carry(to, from net.Conn, delay time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	packets := make(chan packet, 1<<16)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 1<<16); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{time.Now().Add(delay), slices.Clone(buffer[:n])}
		}
	}()
	defer to.Close()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
